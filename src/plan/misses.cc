#include "plan/misses.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <system_error>
#include <vector>

#include "base/fail.h"
#include "base/fork.h"
#include "base/log.h"
#include "base/once.h"
#include "base/words.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

// One write() to a file opened for appending is never mixed with another process's, so no one waits for a lock.
// Nor does it wait for a pipe that nobody reads. Returns errno, or 0.
int append(const std::string& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (file < 0) return errno;
  const ssize_t written = write(file, text.data(), text.size());
  const int error = written < 0 ? errno : written < std::ssize(text) ? ENOSPC : 0;
  close(file);
  return error;
}

class MissList {
 public:
  // Reads what earlier runs wrote, so that a program that runs daily does not grow its list.
  explicit MissList(std::string path) : path_(std::move(path)) {
    std::error_code unknown;
    constexpr size_t kMostBytes = 16 << 20;  // More would stall the plan.
    if (std::filesystem::file_size(path_, unknown) > kMostBytes || unknown) return;
    std::ifstream file(path_);
    for (std::string line; std::getline(file, line);) {
      line_is_open_ = file.eof();
      earlier_.insert(line);
    }
  }

  // Returns a warning the first time that it fails.
  std::string add(Problem problem) {
    problem.name = printable(problem.name, std::string::npos);
    const std::string key = key_text(problem), line = labelled_text(problem);
    constexpr size_t kMostKeys = 10'000;  // Forgetting them costs only repeated lines.
    if (keys_.size() >= kMostKeys) keys_.clear();
    if (!keys_.insert(key).second || earlier_.contains(line)) return "";
    const int error = append(path_, (line_is_open_ ? "\n" : "") + line + '\n');
    if (error == 0) {
      line_is_open_ = false;
      return "";
    }
    keys_.erase(key);
    if (std::exchange(warned_, true)) return "";
    return fmt::format("$HONE_RECORD: cannot write {}: {}", printable(path_, 400),
                       std::generic_category().message(error));
  }

 private:
  const std::string path_;
  std::set<std::string> earlier_;
  std::set<std::string> keys_;  // As the store's, so that an alpha that changes at each step gives one line.
  bool line_is_open_ = false, warned_ = false;
};

// The parts of a key as a message names them. Those that two keys may be compared by have the same place.
std::vector<std::string> parts_of_key(const StoreKey& key) {
  const std::string cache = "cache=" + printable(key.cache), threads = fmt::format("threads={}", key.threads);
  // A processor's fingerprint is "cpu: MODEL, INSTRUCTION SET, L2 SIZE".
  constexpr std::string_view kProcessor = "cpu: ";
  const std::string& device = key.device;
  const size_t size_at = device.rfind(", "), isa_at = device.substr(0, size_at).rfind(", ");
  if (!device.starts_with(kProcessor) || isa_at == std::string::npos)
    return {cache, threads, fmt::format("the device '{}'", printable(device, 200))};
  return {cache, threads, "the instruction set " + printable(device.substr(isa_at + 2, size_at - isa_at - 2)),
          fmt::format("the processor '{}'", printable(device.substr(kProcessor.size(), isa_at - kProcessor.size()))),
          printable(device.substr(size_at + 2))};
}

struct KeyDifference {
  std::string ours, theirs;
  size_t distance = 0;
};

KeyDifference difference_between(const StoreKey& key, const StoreKey& other) {
  const std::vector<std::string> ours = parts_of_key(key), theirs = parts_of_key(other);
  KeyDifference difference;
  const auto add = [&](const std::string& our, const std::string& their, size_t distance) {
    if (our == their) return;
    const char* joint = difference.distance == 0 ? "" : " and ";
    difference = {difference.ours + joint + our, difference.theirs + joint + their, difference.distance + distance};
  };
  if (ours.size() == theirs.size()) {
    for (size_t i = 0; i < ours.size(); ++i) add(ours[i], theirs[i], 1);
  } else {  // Between a processor and an accelerator, the other parts say nothing.
    constexpr size_t kFarthest = 100;
    add(fmt::format("the device '{}'", printable(key.device, 200)),
        fmt::format("the device '{}'", printable(other.device, 200)), kFarthest);
  }
  return difference;
}

}  // namespace

std::string explain_miss(Store& store, const StoreKey& key) {
  constexpr size_t kMostNamed = 3;
  std::vector<KeyDifference> others;
  for (const StoreKey& other : store.keys_of(key.problem)) {
    if (other != key) others.push_back(difference_between(key, other));
  }
  std::ranges::stable_sort(others, {}, &KeyDifference::distance);
  std::string text = "the store has no plan for it";
  for (size_t i = 0; i < std::min(others.size(), kMostNamed); ++i)
    text += fmt::format("{} with {} in place of {}", i == 0 ? ", but has one" : ", and one", others[i].theirs,
                        others[i].ours);
  if (others.size() > kMostNamed) text += fmt::format(", and {} more", others.size() - kMostNamed);
  return text;
}

void record_miss(const Problem& problem) {
  const char* path = std::getenv("HONE_RECORD");
  if (path == nullptr || *path == '\0') return;
  struct Lists {
    Mutex mutex;
    std::map<std::string, MissList> by_path;
  };
  Lists& lists = *made_once([] { return std::make_unique<Lists>(); });
  std::unique_lock lock(lists.mutex);
  const std::string warning = lists.by_path.try_emplace(path, path).first->second.add(problem);
  lock.unlock();
  if (!warning.empty()) warn(warning);
}

}  // namespace hone::impl
