// The files from which a user's candidate was built. Its stored result holds for as long as they stay as they were.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>

namespace hone::impl {

using Paths = std::set<std::filesystem::path>;

// It reads each file once, when it is first asked about it.
class Dependencies {
 public:
  // Paths within `folder` are listed relative to it, so that a copy of the folder is judged by its own files.
  explicit Dependencies(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // Their count, then each path with a digest of its contents, which is empty if there is no such file.
  std::string list(const Paths& paths);
  // Whether the files still are as a result of list() says.
  bool unchanged(std::string_view listed);

 private:
  const std::string& digest(const std::string& path);

  const std::filesystem::path folder_;
  std::map<std::string, std::string> digests_;
};

// The files of a series of builds. It must be made before the first of them begins. Threads may share it.
class WatchedFiles {
 public:
  explicit WatchedFiles(const std::filesystem::path& folder);

  // As Dependencies lists them. Empty if one has changed since this was made, as a build may have read either text.
  std::string list(const Paths& paths);

 private:
  const std::filesystem::path folder_;
  const int64_t since_;  // In nanoseconds, by the clock that stamps files.
  std::mutex mutex_;
  Dependencies first_seen_;
};

// Empty if it is no regular file, or cannot be read.
std::string digest_of_file(const std::filesystem::path& path);

// The shared libraries in this process, as the loader names them.
Paths loaded_libraries();

}  // namespace hone::impl
