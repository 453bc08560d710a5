#include "store/journal.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <system_error>

namespace hone::impl {
namespace {

// SQLite keeps it beside the file to which any links lead.
std::filesystem::path companion_of(const std::string& path, const char* suffix) {
  return std::filesystem::canonical(path) += suffix;
}

// It asks SQLite, since a process that closes a file in any other way loses every lock that it has on it.
std::string header_of(const std::string& path, size_t bytes) {
  return Database(path, Database::read_only).first_bytes(bytes);
}

}  // namespace

bool is_database_file(const std::string& path) {
  constexpr std::string_view kMagic = "SQLite format 3";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || access(path.c_str(), R_OK) != 0) return false;
  return header_of(path, kMagic.size()) == kMagic || std::filesystem::exists(companion_of(path, "-journal"), ignored);
}

bool needs_playback(const std::string& path) {
  constexpr size_t kReadVersionAt = 19;  // In the header. It is 2 for a database with a write-ahead log.
  return std::filesystem::exists(companion_of(path, "-journal")) ||
         std::filesystem::exists(companion_of(path, "-wal")) || header_of(path, kReadVersionAt + 1).ends_with('\2');
}

Database played_back_copy(const std::string& path) {
  namespace fs = std::filesystem;
  std::string folder = fs::temp_directory_path() / "hone-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category(), folder);
  const auto remove = [](const char* made) {
    std::error_code ignored;
    fs::remove_all(made, ignored);
  };
  const std::unique_ptr<const char, decltype(remove)> remover(folder.c_str(), remove);
  const std::string name = folder + "/copy.db";
  for (const char* suffix : {"-journal", "-wal", ""}) {
    if (!fs::exists(companion_of(path, suffix))) continue;
    fs::copy_file(companion_of(path, suffix), name + suffix);
    fs::permissions(name + suffix, fs::perms::owner_read | fs::perms::owner_write);
  }
  Database copy(name, Database::private_file);
  copy.run("PRAGMA locking_mode = EXCLUSIVE");  // A write-ahead log then needs no shared memory.
  copy.run("PRAGMA synchronous = OFF");
  copy.run("PRAGMA journal_mode = OFF");  // Leaving the log's mode moves its contents into the file.
  return copy;
}

}  // namespace hone::impl
