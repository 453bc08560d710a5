#include "base/percent.h"

#include <fmt/format.h>

#include <charconv>

namespace hone::impl {

std::string percent_encoded(std::string_view text, std::string_view reserved) {
  std::string encoded;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < ' ' || c == '%' || reserved.find(c) != std::string_view::npos) {
      encoded += fmt::format("%{:02X}", byte);
    } else {
      encoded += c;
    }
  }
  return encoded;
}

std::optional<std::string> percent_decoded(std::string_view text) {
  std::string decoded;
  for (const char *at = text.data(), *end = at + text.size(); at < end; ++at) {
    auto byte = static_cast<unsigned char>(*at);
    if (byte == '%') {
      if (end - at < 3 || std::from_chars(at + 1, at + 3, byte, 16).ptr != at + 3) return std::nullopt;
      at += 2;
    }
    decoded += char(byte);
  }
  return decoded;
}

}  // namespace hone::impl
