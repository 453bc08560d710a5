#include "store/prune.h"

#include <filesystem>

#include "base/fail.h"
#include "store/tables.h"

namespace hone::impl {
namespace {

// The engine of a row of `results`.
#define HONE_ENGINE "substr(tag, 1, instr(tag || ':', ':') - 1)"

// Each of these returns the number of results that it has removed.
int64_t remove_key(Database& database, const StoreKey& key) {
  database.run("DELETE FROM wins WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
  const int64_t results = database.integer("SELECT count(*) FROM results WHERE " HONE_KEY,
                                           {key.problem, key.device, key.threads, key.cache});
  erase_record(database, key);
  return results;
}

int64_t remove_stale(Database& database, const StoreKey& key, const std::string& engine, const std::string& version) {
  const std::initializer_list<Database::Value> values{key.problem, key.device, key.threads, key.cache, engine, version};
  database.run("DELETE FROM searches WHERE " HONE_KEY " AND engine = ? AND version != ?", values);
  database.run("DELETE FROM results WHERE " HONE_KEY " AND " HONE_ENGINE " = ? AND version != ?", values);
  return database.integer("SELECT changes()");
}

// A range's entry names the candidate that gives it its packed format. That need not be the fastest at its own size,
// but the range's other sizes were measured in that format only, so it is kept.
void note_tags_of_ranges(Database& database) {
  database.run("CREATE TEMP TABLE IF NOT EXISTS of_ranges (device, tag, PRIMARY KEY (device, tag))");
  database.run("INSERT OR IGNORE INTO of_ranges SELECT device, tag FROM results WHERE instr(problem, '..') > 0");
}

int64_t remove_slower(Database& database, const StoreKey& key, int64_t keep) {
  database.run(
      "DELETE FROM results WHERE " HONE_KEY
      " AND tag IN (SELECT tag FROM (SELECT tag, row_number() OVER "
      "(PARTITION BY " HONE_ENGINE " ORDER BY chosen DESC, seconds, tag) AS place FROM results WHERE " HONE_KEY
      " AND status = 'ok') WHERE place > ?) AND NOT EXISTS (SELECT 1 FROM of_ranges WHERE "
      "of_ranges.device = results.device AND of_ranges.tag = results.tag)",
      {key.problem, key.device, key.threads, key.cache, key.problem, key.device, key.threads, key.cache, keep});
  return database.integer("SELECT changes()");
}

bool is_older(Database& database, const StoreKey& key, double days) {
  return database.integer("SELECT max(stored_at) <= strftime('%s') - ? * 86400 FROM results WHERE " HONE_KEY,
                          {days, key.problem, key.device, key.threads, key.cache}) != 0;
}

int64_t prune_key(Database& database, const StoreKey& key, const Pruning& pruning) {
  int64_t removed = 0;
  if (const auto device = pruning.devices.find(key.device); device != pruning.devices.end()) {
    for (const auto& [engine, version] : device->second) removed += remove_stale(database, key, engine, version);
  } else if (pruning.other_devices) {
    return remove_key(database, key);
  }
  if (pruning.older_than && is_older(database, key, *pruning.older_than)) return removed + remove_key(database, key);
  return removed + (pruning.keep ? remove_slower(database, key, *pruning.keep) : 0);
}

// The keys of these kinds start with their device, and then a blank or a line end.
void remove_artefacts_of_other_devices(Database& database, const Pruning& pruning) {
  database.run("CREATE TEMP TABLE at_hand (device)");
  for (const auto& [device, versions] : pruning.devices) database.run("INSERT INTO at_hand VALUES (?)", {device});
  database.run(
      "DELETE FROM artefacts WHERE kind IN (?, ?) AND NOT EXISTS (SELECT 1 FROM at_hand WHERE "
      "instr(replace(key, char(10), ' '), device || ' ') = 1)",
      {kLocalSizeKind, kBinaryKind});
  database.run("DROP TABLE at_hand");
}

}  // namespace

int64_t prune(Store& store, const Pruning& pruning) {
  if (std::error_code ignored; !store.path().empty() && !std::filesystem::exists(store.path(), ignored)) return 0;
  int64_t removed = 0, free_pages = 0;
  WriteThrottle throttle;
  if (pruning.keep) store.write_or_throw(note_tags_of_ranges);
  store.for_each_key([&](const std::vector<StoreKey>& keys) {
    throttle.run([&] {
      store.write_or_throw([&](Database& database) {
        for (const StoreKey& key : keys) removed += prune_key(database, key, pruning);
      });
    });
  });
  store.write_or_throw([&](Database& database) {
    if (pruning.other_devices) remove_artefacts_of_other_devices(database, pruning);
    free_pages = database.integer("PRAGMA freelist_count");
  });
  if (removed > 0 || free_pages > 0) store.shrink();
  return removed;
}

}  // namespace hone::impl
