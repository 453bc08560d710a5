// What tuning has found, in an SQLite file that many processes may share.
//
// The store never fails a job. If the file cannot be read, that is a miss. If it cannot be written, results are kept in
// memory for as long as the store lives. Either way there is one warning. A look-up creates and changes nothing.
#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "engine/cache.h"
#include "measure/measurement.h"
#include "store/database.h"

namespace hone::impl {

struct StoreKey {
  std::string problem;
  std::string device;
  int64_t threads = 1;
  std::string cache;  // "cold" or "hot".
};

// An engine's search ran to its end. The scope names the filters that narrowed it, if any did.
struct FinishedSearch {
  std::string engine;
  std::string version;
  std::string scope;
  bool operator==(const FinishedSearch&) const = default;
};

struct Record {
  std::vector<Measurement> ranking;  // The chosen plan first, then the others by time, then the failures.
  std::vector<FinishedSearch> finished;
};

struct StoredPlan {
  StoreKey key;
  std::string tag;
  double seconds = 0;
};

class Store final : public Cache {
 public:
  // An empty path keeps everything in memory.
  explicit Store(std::string path) : path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  Record load(const StoreKey& key);
  // Loads, changes and saves in one transaction, so that nothing which another process has stored meanwhile is lost.
  void update(const StoreKey& key, const std::function<Record(Record)>& change);
  // Returns the number of tunings that the tag has now won.
  int64_t count_win(const StoreKey& key, const std::string& tag);
  // Unlike the others, this throws if the file cannot be read.
  std::vector<StoredPlan> list();

  std::optional<std::string> get(std::string_view kind, std::string_view key) override;
  void put(std::string_view kind, std::string_view key, std::string_view value) override;

 private:
  Database* readable_file();
  // Asks memory, then the file, until `query` returns true.
  void read(const std::function<bool(Database&)>& query);
  void write(const std::function<void(Database&)>& changes);
  void warn_once(std::string_view consequence, const std::exception& error);

  const std::string path_;
  std::mutex mutex_;
  std::optional<Database> file_, memory_;
  bool file_has_schema_ = false, unwritable_ = false, warned_ = false;
};

// $HONE_DB, else a file in the user's cache folder. Empty if there is neither.
std::string default_store_path();

}  // namespace hone::impl
