#include "base/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/fail.h"
#include "base/lines.h"
#include "base/words.h"

namespace hone::impl {
namespace {

[[noreturn]] void refuse(std::string_view action, const std::string& path, int error) {
  invalid("cannot {} {}: {}", action, printable(path, 400), std::strerror(error));
}

File borrowed(FILE* stream) {
  return {stream, [](FILE*) { return 0; }};
}

std::string temporary_beside(const std::string& path) {
  static std::atomic<int> serial = 0;
  return fmt::format("{}.{}.{}.tmp", path, getpid(), serial++);
}

// Where a link leads, even if there is no file yet.
std::string behind_links(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int links = 0; links < kMostLinks && std::filesystem::is_symlink(path, error); ++links)
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  return path;
}

// Standard output or error, if that is the file: /dev/stdout, or the log to which a shell appends.
FILE* stream_at(const std::string& path) {
  struct stat named {
  }, opened{};
  if (stat(path.c_str(), &named) != 0) return nullptr;
  for (FILE* stream : {stdout, stderr}) {
    if (fstat(fileno(stream), &opened) == 0 && opened.st_dev == named.st_dev && opened.st_ino == named.st_ino)
      return stream;
  }
  return nullptr;
}

std::string size_text(size_t bytes) {
  constexpr size_t kMebibyte = 1 << 20;
  return bytes > 0 && bytes % kMebibyte == 0 ? fmt::format("{} MiB", bytes / kMebibyte)
                                             : fmt::format("{} bytes", bytes);
}

std::string read_whole(const File& file, const std::string& path, size_t most, std::string_view what, bool is_text) {
  const auto require_within_limit = [&](size_t bytes) {
    if (bytes > most) invalid("{}: this is over {}, the limit for {}", shown_path(path), size_text(most), what);
  };
  std::string contents;
  if (struct stat status{}; fstat(fileno(file.get()), &status) == 0 && S_ISREG(status.st_mode)) {
    require_within_limit(status.st_size);
    contents.reserve(status.st_size);
  }
  std::array<char, 1 << 16> piece{};
  while (const size_t count = std::fread(piece.data(), 1, piece.size(), file.get())) {
    if (is_text && contents.empty()) at_place(shown_path(path), [&] { require_text({piece.data(), count}); });
    require_within_limit(contents.size() + count);
    // Doubling would hold a long pipe's contents twice. Pages that stay untouched cost nothing.
    if (contents.size() + count > contents.capacity() && contents.size() > most / 16) contents.reserve(most);
    contents.append(piece.data(), count);
  }
  if (std::ferror(file.get()) != 0) refuse("read", path, errno);
  return contents;
}

}  // namespace

std::string shown_path(const std::string& path) { return path == "-" ? "standard input" : printable(path, 400); }

File open_file(const std::string& path) {
  File file = path == "-" ? borrowed(stdin) : File(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("read", path, errno);
  return file;
}

std::string read_file(const File& file, const std::string& path, size_t most, std::string_view what) {
  return read_whole(file, path, most, what, false);
}

std::string read_text_file(const File& file, const std::string& path, size_t most) {
  // A pipe shows its size only as it is read, so a high limit would be slow to refuse.
  struct stat status {};
  if (most > kMostTextBytes && fstat(fileno(file.get()), &status) == 0 && !S_ISREG(status.st_mode))
    return read_whole(file, path, kMostTextBytes, "a pipe; a file may be larger", true);
  return read_whole(file, path, most, "such a file", true);
}

bool same_file(const std::string& one, const std::string& other) {
  const auto resolved = [](const std::string& path) {
    std::error_code error;
    const auto full = std::filesystem::weakly_canonical(std::filesystem::absolute(behind_links(path), error), error);
    return error ? std::filesystem::path(path) : full;
  };
  return resolved(one) == resolved(other);
}

bool is_written_in_place(const std::string& path) {
  std::error_code ignored;
  const std::filesystem::file_status old = std::filesystem::status(path, ignored);
  return stream_at(path) != nullptr || (std::filesystem::exists(old) && !std::filesystem::is_regular_file(old));
}

void write_file(const std::string& path, std::string_view contents) {
  write_file_in_pieces(path, [&](const Append& append) { append(contents); });
}

void write_file_in_pieces(const std::string& path, const std::function<void(const Append&)>& produce) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // A link is followed and kept.
  const fs::file_status old = fs::status(path, ignored);
  FILE* stream = stream_at(path);
  const bool in_place = is_written_in_place(path);
  const std::string target = behind_links(path);
  const std::string written = in_place ? path : temporary_beside(target);
  const File file =
      stream != nullptr ? borrowed(stream) : File(std::fopen(written.c_str(), in_place ? "wbe" : "wbxe"), std::fclose);
  if (!file) refuse("write", path, errno);
  if (!in_place && fs::exists(old)) fs::permissions(written, old.permissions(), ignored);
  try {
    produce([&](std::string_view piece) {
      if (std::fwrite(piece.data(), 1, piece.size(), file.get()) != piece.size()) refuse("write", path, errno);
    });
    if (std::fflush(file.get()) != 0 ||
        (!in_place && (fsync(fileno(file.get())) != 0 || std::rename(written.c_str(), target.c_str()) != 0))) {
      refuse("write", path, errno);
    }
  } catch (...) {
    if (!in_place) fs::remove(written, ignored);
    throw;
  }
}

void require_writable(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status old = fs::status(path, error);
  if (path.empty()) invalid("cannot write a file whose name is empty");
  if (fs::is_directory(old)) refuse("write", path, EISDIR);
  if (fs::exists(old) && access(path.c_str(), W_OK) != 0) refuse("write", path, errno);
  if (is_written_in_place(path)) return;
  const std::string probe = temporary_beside(behind_links(path));
  if (!File(std::fopen(probe.c_str(), "wbxe"), std::fclose)) refuse("write", path, errno);
  fs::remove(probe, error);
}

}  // namespace hone::impl
