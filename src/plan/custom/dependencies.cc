#include "plan/custom/dependencies.h"

#include <link.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <fstream>

#include "base/digest.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

int64_t nanoseconds_in(const timespec& time) { return time.tv_sec * int64_t{1'000'000'000} + time.tv_nsec; }

// The clock that stamps files goes in ticks of some milliseconds. Without the wait for the next, a file that was
// written just before would look as if it had been written since.
int64_t next_tick_of_file_clock() {
  timespec tick{}, now{};
  clock_getres(CLOCK_REALTIME_COARSE, &tick);
  nanosleep(&tick, nullptr);
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return nanoseconds_in(now);
}

}  // namespace

std::string digest_of_file(const std::filesystem::path& path) {
  constexpr size_t kPieceBytes = 1 << 16;  // A library or a file of data may be too large to hold at once.
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return "";
  std::string digests, piece(kPieceBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  while (file.read(piece.data(), kPieceBytes).gcount() > 0) digests += digest_of({piece.data(), size_t(file.gcount())});
  return file.eof() ? digest_of(digests) : "";
}

Paths loaded_libraries() {
  Paths paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* found) {
        // The program itself has no name here, and the vDSO has no folder.
        const std::filesystem::path path = info->dlpi_name;
        if (path.has_parent_path()) static_cast<Paths*>(found)->insert(path);
        return 0;
      },
      &paths);
  return paths;
}

const std::string& Dependencies::digest(const std::string& path) {
  const auto [entry, is_new] = digests_.try_emplace(path);
  if (is_new) entry->second = digest_of_file(folder_ / path);
  return entry->second;
}

std::string Dependencies::list(const Paths& paths) {
  const std::string start = folder_ / "";
  Fields fields{std::to_string(paths.size())};
  for (std::string path : paths) {
    if (path.starts_with(start)) path.erase(0, path.find_first_not_of('/', start.size()));
    fields.insert(fields.end(), {path, digest(path)});
  }
  return packed(fields);
}

bool Dependencies::unchanged(std::string_view listed) {
  const Fields fields = unpacked(listed).value_or(Fields{});
  for (size_t i = 1; i + 1 < fields.size(); i += 2) {
    if (digest(fields[i]) != fields[i + 1]) return false;
  }
  return !fields.empty();
}

WatchedFiles::WatchedFiles(const std::filesystem::path& folder)
    : folder_(folder), since_(next_tick_of_file_clock()), first_seen_(folder) {}

// A file's time reveals an edit made before it was first read here. Its digest reveals a later removal or replacement.
std::string WatchedFiles::list(const Paths& paths) {
  const std::string listed = Dependencies(folder_).list(paths);
  const auto touched = [&](const std::filesystem::path& path) {
    struct stat status {};
    return stat((folder_ / path).c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
           nanoseconds_in(status.st_ctim) >= since_;
  };
  const std::lock_guard lock(mutex_);
  return first_seen_.unchanged(listed) && std::ranges::none_of(paths, touched) ? listed : "";
}

}  // namespace hone::impl
