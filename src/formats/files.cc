#include "formats/files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <memory>

#include "problem/fail.h"
#include "problem/words.h"

namespace hone::impl {
namespace {

using File = std::unique_ptr<FILE, int (*)(FILE*)>;

[[noreturn]] void refuse(std::string_view action, const std::string& path, int error) {
  invalid("cannot {} {}: {}", action, printable(path, 400), std::strerror(error));
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file =
      path == "-" ? File(stdin, [](FILE*) { return 0; }) : File(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("read", path, errno);
  std::string contents;
  std::array<char, 1 << 16> piece{};
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get()))
    contents.append(piece.data(), count);
  if (std::ferror(file.get()) != 0) refuse("read", path, errno);
  return contents;
}

void write_file(const std::string& path, std::string_view contents) {
  namespace fs = std::filesystem;
  static std::atomic<int> serial = 0;
  std::error_code ignored;
  // A link is followed and kept. A pipe or a device cannot be replaced, so it is written in place.
  const fs::file_status old = fs::status(path, ignored);
  const bool in_place = fs::exists(old) && !fs::is_regular_file(old);
  const std::string target = fs::is_regular_file(old) ? fs::canonical(path, ignored).string() : path;
  const std::string written = in_place ? path : fmt::format("{}.{}.{}.tmp", target, getpid(), serial++);
  const File file(std::fopen(written.c_str(), in_place ? "wbe" : "wbxe"), std::fclose);
  if (!file) refuse("write", path, errno);
  if (fs::is_regular_file(old)) fs::permissions(written, old.permissions(), ignored);
  if (std::fwrite(contents.data(), 1, contents.size(), file.get()) == contents.size() && std::fflush(file.get()) == 0 &&
      (in_place || (fsync(fileno(file.get())) == 0 && std::rename(written.c_str(), target.c_str()) == 0))) {
    return;
  }
  const int error = errno;
  if (!in_place) fs::remove(written, ignored);
  refuse("write", path, error);
}

std::vector<std::string> lines_of(std::string_view contents) {
  if (contents.starts_with("\xFF\xFE") || contents.starts_with("\xFE\xFF"))
    invalid("this is UTF-16 text: save it as UTF-8");
  if (contents.starts_with("\xEF\xBB\xBF")) contents.remove_prefix(3);
  if (contents.substr(0, 64).find('\0') != std::string_view::npos)
    invalid("this is a binary file, in no format that hone reads");
  std::vector<std::string> lines;
  while (!contents.empty()) {
    const size_t end = std::min(contents.find_first_of("\r\n"), contents.size());
    lines.emplace_back(contents.substr(0, end));
    contents.remove_prefix(std::min(contents.size(), end + (contents.substr(end, 2) == "\r\n" ? 2 : 1)));
  }
  return lines;
}

}  // namespace hone::impl
