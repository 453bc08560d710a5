#include "plan/variant.h"

#include <fmt/format.h>

#include "base/words.h"

namespace hone::impl {

std::string Variant::text() const {
  if (sizes.empty()) return tag;
  std::string words = fmt::format("{} {}", tag, stage ? int64_t(*stage) : -1);
  for (const WorkSize& size : sizes) words += fmt::format(" {}", fmt::join(size, " "));
  return words;
}

Variant Variant::parse(std::string_view text) {
  const std::vector<std::string> words = split(text, ' ');
  Variant variant{words.at(0)};
  if (words.size() > 1 && words[1] != "-1") variant.stage = std::stoul(words[1]);
  for (size_t i = 2; i + 2 < words.size(); i += 3)
    variant.sizes.push_back({std::stoul(words[i]), std::stoul(words[i + 1]), std::stoul(words[i + 2])});
  return variant;
}

}  // namespace hone::impl
