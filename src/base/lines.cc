#include "base/lines.h"

#include <iconv.h>

#include <algorithm>

#include "base/fail.h"
#include "base/limits.h"

namespace hone::impl {
namespace {

bool is_utf16(std::string_view contents) {
  return contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF");
}

struct Conversion {
  std::string text;  // As far as the bytes are in the encoding.
  bool is_whole;
};

Conversion to_utf8(std::string_view bytes, const char* encoding, size_t most_bytes) {
  std::string text(most_bytes, '\0');
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1)
    invalid("this system cannot convert {}: save the file as UTF-8", encoding);
  char *from = const_cast<char*>(bytes.data()), *to = text.data();
  size_t unread = bytes.size(), room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  return {std::move(text), unread == 0};
}

std::string from_utf16(std::string_view contents) {
  Conversion result = to_utf8(contents, "UTF-16", contents.size() / 2 * 3);
  if (!result.is_whole)
    invalid("this UTF-16 text is damaged or cut short in line {}", std::ranges::count(result.text, '\n') + 1);
  return std::move(result.text);
}

// Line by line, as a log may join the output of several programs. Windows-1252 leaves five bytes undefined, which
// become question marks, so that every line ends up as UTF-8.
std::string decoded_line(std::string_view line) {
  std::string text(line);
  const bool is_ascii = std::ranges::all_of(line, [](unsigned char c) { return c < 0x80; });
  if (is_ascii || to_utf8(line, "UTF-8", line.size()).is_whole) return text;
  const auto is_undefined = [](char c) {
    return std::string_view("\x81\x8D\x8F\x90\x9D").find(c) != std::string::npos;
  };
  std::ranges::replace_if(text, is_undefined, '?');
  return to_utf8(text, "WINDOWS-1252", 3 * text.size()).text;
}

// The contents as UTF-8, which lie in `converted` if they were not.
std::string_view utf8_of(std::string_view contents, std::string& converted) {
  if (is_utf16(contents)) contents = converted = from_utf16(contents);
  require_text(contents);
  return contents;
}

// Removes the first line from `text`. Of one that is longer than `most`, it looks at only the start.
std::string_view take_line(std::string_view& text, size_t most) {
  // Files that were joined have a byte-order mark at the start of each.
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  const std::string_view start = text.substr(0, most + 1);
  const size_t end = std::ranges::find_if(start, [](char c) { return c == '\r' || c == '\n'; }) - start.begin();
  text.remove_prefix(std::min(text.size(), end + (text.substr(end, 2) == "\r\n" ? 2 : 1)));
  return start.substr(0, end);
}

void visit_lines(std::string_view text, const std::function<bool(int64_t, std::string_view)>& visit) {
  for (int64_t number = 1; !text.empty(); ++number) {
    const std::string_view line = take_line(text, kMostLineBytes);
    if (line.size() > kMostLineBytes)
      invalid("line {} is over {} MiB, the limit for a line", number, kMostLineBytes >> 20U);
    if (!visit(number, line)) return;
  }
}

}  // namespace

void require_text(std::string_view contents) {
  if (!is_utf16(contents) && contents.substr(0, 64).find('\0') != std::string_view::npos)
    invalid("this is a binary file, in no format that hone reads; if it is text, save it as UTF-8");
}

void for_each_line(std::string_view contents, const std::function<bool(int64_t, std::string_view)>& visit) {
  std::string converted;
  visit_lines(utf8_of(contents, converted), visit);
}

std::vector<std::string> lines_of(std::string_view contents) {
  std::string converted;
  const std::string_view text = utf8_of(contents, converted);
  size_t count = 0;
  visit_lines(text, [&](int64_t, std::string_view) { return ++count <= kMostLines; });
  if (count > kMostLines) invalid("this has over {} million lines, the limit for a text file", kMostLines / 1'000'000);
  std::vector<std::string> lines;
  lines.reserve(count);
  visit_lines(text, [&](int64_t, std::string_view line) { return lines.push_back(decoded_line(line)), true; });
  return lines;
}

std::string plain_text(std::string_view contents) {
  std::string converted, plain;
  std::string_view text = utf8_of(contents, converted);
  plain.reserve(text.size());
  while (!text.empty()) {
    plain += take_line(text, text.size());
    if (!text.empty()) plain += '\n';
  }
  return plain;
}

}  // namespace hone::impl
