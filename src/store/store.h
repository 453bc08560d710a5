// What tuning has found, in an SQLite file that many processes may share.
//
// The store never fails a job. If the file cannot be read, that is a miss. If it cannot be written, results are kept in
// memory for as long as the store lives. Either way there is one warning. A look-up creates and changes nothing,
// except that it undoes the unfinished change of a writer that was killed. The file is tried again at each write.
//
// Under it may lie a base: a shipped store, or an export of one, which answers what this one cannot and is never
// changed.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "engine/cache.h"
#include "store/place.h"
#include "store/record.h"
#include "store/store_file.h"

namespace hone::impl {

struct StoredPlan {
  StoreKey key;
  std::string tag;
  double seconds = 0;
};

class Store final : public Cache {
 public:
  explicit Store(StorePlace place, const std::string& base_path = "", BusyHandler::Limits limits = {})
      : Store(std::move(place), base_path.empty() ? nullptr : read_only(base_path), limits) {}
  // An empty path keeps everything in memory.
  explicit Store(std::string path) : Store({std::move(path)}, std::unique_ptr<Store>(), {}) {}
  // Somebody else's store or export, which must exist.
  static std::unique_ptr<Store> read_only(std::string path, BusyHandler::Limits limits = {});
  // One that takes little memory however much it holds, and leaves no file behind.
  static std::unique_ptr<Store> temporary(BusyHandler::Limits limits);

  // Absolute, as the program may change its folder.
  const std::string& path() const { return place_.path; }

  // Null if there is none.
  Store* base() const { return base_.get(); }

  Record load(const StoreKey& key);
  // Those of every device for which the problem has a plan, sorted.
  std::vector<StoreKey> keys_of(std::string_view problem);
  // The problems that have a plan under the rest of `key`, and whose words are those of `pattern`. A word of the
  // pattern that ends in `=` stands for that key with any value, or for its absence. Sorted.
  std::vector<std::string> problems_matching(std::span<const std::string> pattern, const StoreKey& key);
  // Loads, changes and saves in one transaction, so that nothing which another process has stored meanwhile is lost.
  void update(const StoreKey& key, const std::function<Record(Record)>& change);
  // Returns the number of tunings that the tag has now won.
  int64_t count_win(const StoreKey& key, const std::string& tag);

  std::optional<std::string> get(std::string_view kind, std::string_view key) override;
  void put(std::string_view kind, std::string_view key, std::string_view value) override;

  void put(std::string_view kind, const Artefacts& rows);

  // Where both have a key, this store's value replaces the base's.
  Artefacts artefacts(std::string_view kind, std::string_view key_prefix);

  // The rest throw if the file cannot be read or written, or once the limits say that the work is interrupted. They are
  // for those who look after the store.
  std::vector<StoredPlan> list();
  Artefacts artefacts_or_throw(std::string_view kind, std::string_view key_prefix);
  // In one transaction. Those whose keys start with `replaced` are removed first.
  void put_all(std::string_view kind, const Artefacts& rows, const std::optional<std::string>& replaced);

  // Calls `each` with a few keys at a time, in the order of the tables. The store is not locked during the calls.
  void for_each_key(const std::function<void(const std::vector<StoreKey>&)>& each);
  // Gives unused room back to the file system. Others wait for as long as it takes to copy the file twice.
  void shrink();

  // These leave the base out. The query is called at most once: on the file, or on memory if the store has no file.
  void read_or_throw(const std::function<void(Database&)>& query);
  void write_or_throw(const std::function<void(Database&)>& changes);

 private:
  Store(StorePlace place, std::unique_ptr<Store> base, BusyHandler::Limits limits);
  void open_read_only();
  // Runs `action` under the lock, and throws its failure as that of a store which cannot be `done`.
  void insist(std::string_view done, const std::function<void()>& action);

  void write_memory(const std::function<void(Database&)>& changes);
  // Returns whether the file took them.
  bool try_file(const std::function<void(Database&)>& changes);
  // Asks memory, then the file, then the base, until `query` returns true.
  void read(const std::function<bool(Database&)>& query);
  // `changes` may be called twice: for the file, and for memory.
  void write(const std::function<void(Database&)>& changes);
  // Runs `action` under the lock. Returns whether it threw nothing, and warns of the first failure.
  bool tolerate(std::string_view consequence, const std::function<void()>& action);
  void warn_once(const std::string& message);

  const StorePlace place_;
  const BusyHandler::Limits limits_;
  const std::unique_ptr<Store> base_;
  Mutex mutex_;
  std::optional<StoreFile> file_;
  std::optional<Database> memory_;
  bool unopened_ = false;  // A read-only store is opened when it is first asked.
  std::atomic_flag warned_;
};

}  // namespace hone::impl
