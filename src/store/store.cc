#include "store/store.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/fail.h"
#include "base/files.h"
#include "base/log.h"
#include "store/export_text.h"
#include "store/journal.h"
#include "store/schema.h"
#include "store/tables.h"

namespace hone::impl {
namespace {

constexpr std::string_view kUnwritable = "cannot be written, so results last only as long as this process";

Record read_record(Database& database, const StoreKey& key) {
  Record record{{}, read_searches(database, key)};
  read_results(database, key, [&](Measurement result, bool) { record.ranking.push_back(std::move(result)); });
  return record;
}

void write_record(Database& database, const StoreKey& key, const Record& record) {
  erase_record(database, key);
  for (const Measurement& result : record.ranking)
    write_result(database, key, result, &result == record.ranking.data());
  for (const FinishedSearch& search : record.finished) write_search(database, key, search);
}

StorePlace made_absolute(StorePlace place) {
  std::error_code error;
  if (const auto whole = std::filesystem::absolute(place.path, error); !error && !place.path.empty())
    place.path = whole;
  return place;
}

}  // namespace

Store::Store(StorePlace place, std::unique_ptr<Store> base, BusyHandler::Limits limits)
    : place_(made_absolute(std::move(place))), limits_(limits), base_(std::move(base)) {
  if (!path().empty()) file_.emplace(path(), Database::read_write, limits);
}

std::unique_ptr<Store> Store::read_only(std::string path, BusyHandler::Limits limits) {
  auto store = std::unique_ptr<Store>(new Store({std::move(path)}, std::unique_ptr<Store>(), limits));
  store->unopened_ = true;
  return store;
}

std::unique_ptr<Store> Store::temporary(BusyHandler::Limits limits) {
  auto store = std::make_unique<Store>(StorePlace{}, "", limits);
  store->memory_.emplace("", Database::private_file).run("PRAGMA journal_mode = OFF");
  store->write_or_throw([](Database&) {});
  return store;
}

// An export becomes a database in memory. What fails here is tried only once, unless memory was lacking.
void Store::open_read_only() try {
  unopened_ = false;
  file_.reset();
  if (!std::filesystem::is_regular_file(path())) fail(Status::store_error, "there is no such file");
  if (is_database_file(path())) {
    file_.emplace(path(), Database::read_only, limits_);
    return;
  }
  TextStream text(open_file(path()), path());
  if (!is_export(text.start())) fail(Status::store_error, "it is neither a store nor an export of one");
  if (std::filesystem::file_size(path()) > kMostExportBytes)
    fail(Status::store_error, "it is over {} MiB, the limit for an export as a base; import it",
         kMostExportBytes >> 20U);
  Store filled("");
  read_export(text, [&](const Snapshot& part) { add_snapshot(filled, part); });
  memory_ = std::move(filled.memory_);
} catch (const std::bad_alloc&) {
  unopened_ = true;
  throw;
}

void Store::warn_once(const std::string& message) {
  if (!warned_.test_and_set()) warn(message);
}

bool Store::tolerate(std::string_view consequence, const std::function<void()>& action) {
  try {
    const std::lock_guard lock(mutex_);
    action();
    return true;
  } catch (const std::runtime_error& error) {  // Lack of memory is not the store's failure, and is passed on.
    warn_once(fmt::format("the store {} {}: {}", printable(path(), 400), consequence, error.what()));
    return false;
  }
}

void Store::read(const std::function<bool(Database&)>& query) {  // NOLINT(misc-no-recursion): a base has no base.
  bool found = false;
  tolerate("cannot be read, so hone goes on without it", [&] {
    if (unopened_) open_read_only();
    found = (memory_ && query(*memory_)) || (file_ && file_->read(query));
  });
  if (!found && base_) base_->read(query);
}

void Store::write_memory(const std::function<void(Database&)>& changes) {
  if (memory_) return change_store(*memory_, changes);
  Database fresh("");  // It is kept only once it has its tables.
  change_store(fresh, changes);
  memory_ = std::move(fresh);
}

// It is tried each time, as a disk can be cleared and a lock released.
bool Store::try_file(const std::function<void(Database&)>& changes) {
  if (place_.homeless) warn_once(fmt::format("results last only as long as this process, as {}", kHomeless));
  return !path().empty() && tolerate(kUnwritable, [&] { file_->write(changes); });
}

// Memory is asked first, so once it holds anything it must be kept up to date too.
void Store::write(const std::function<void(Database&)>& changes) {
  const bool saved = try_file(changes);
  tolerate(kUnwritable, [&] {
    if (!saved || memory_) write_memory(changes);
  });
}

void Store::insist(std::string_view done, const std::function<void()>& action) {
  const std::lock_guard lock(mutex_);
  if (limits_.are_interrupted()) fail(Status::store_error, "interrupted");
  try {
    action();
  } catch (const std::runtime_error& error) {
    if (limits_.are_interrupted()) fail(Status::store_error, "interrupted");
    const std::string name = path().empty() ? "the temporary store" : "the store " + printable(path(), 400);
    fail(Status::store_error, "{} cannot be {}: {}", name, done, error.what());
  }
}

void Store::read_or_throw(const std::function<void(Database&)>& query) {
  insist("read", [&] {
    if (unopened_) open_read_only();
    if (file_) {
      file_->read([&](Database& database) { return query(database), true; });
    } else if (memory_) {
      memory_->read_transaction([&] { query(*memory_); });
    }
  });
}

void Store::write_or_throw(const std::function<void(Database&)>& changes) {
  insist("written", [&] {
    if (file_) file_->write(changes);
    if (!file_ || memory_) write_memory(changes);
  });
}

void Store::shrink() {
  insist("written", [&] {
    if (file_) file_->shrink();
  });
}

void Store::for_each_key(const std::function<void(const std::vector<StoreKey>&)>& each) {
  constexpr int64_t kKeysAtOnce = 250;
  for (StoreKey last{"", "", INT64_MIN, ""};;) {
    std::vector<StoreKey> keys;
    read_or_throw([&](Database& database) { keys = read_keys(database, last, kKeysAtOnce); });
    if (keys.empty()) return;
    each(keys);
    last = keys.back();
  }
}

Record Store::load(const StoreKey& key) {
  Record record;
  read([&](Database& database) {
    record = read_record(database, key);
    return !record.ranking.empty();
  });
  return record;
}

std::vector<StoreKey> Store::keys_of(std::string_view problem) {
  std::set<StoreKey> keys;
  read([&](Database& database) {
    database.run("SELECT DISTINCT problem, device, threads, cache FROM results WHERE problem = ? AND status = 'ok'",
                 {problem}, [&](const Database::Row& row) { keys.insert(key_in(row)); });
    return false;
  });
  return {keys.begin(), keys.end()};
}

std::vector<std::string> Store::problems_matching(std::span<const std::string> pattern, const StoreKey& key) {
  std::set<std::string> problems;
  read([&](Database& database) {
    problems.merge(read_problems_matching(database, pattern, key));
    return false;
  });
  return {problems.begin(), problems.end()};
}

void Store::update(const StoreKey& key, const std::function<Record(Record)>& change) {
  const Record before = load(key);  // What the base, or a file that can only be read, holds is carried over.
  write([&](Database& database) {
    Record current = read_record(database, key);
    if (current.ranking.empty()) current = before;
    // So is what was found while the file could not be written: the change may rest on it.
    for (const Measurement& kept : memory_ ? read_record(*memory_, key).ranking : std::vector<Measurement>{}) {
      if (std::ranges::count(current.ranking, kept.tag, &Measurement::tag) == 0) current.ranking.push_back(kept);
    }
    write_record(database, key, change(std::move(current)));
  });
}

int64_t Store::count_win(const StoreKey& key, const std::string& tag) {
  int64_t count = 0;
  write([&](Database& database) {
    const std::initializer_list<Database::Value> values{key.problem, key.device, key.threads, key.cache, tag};
    database.run(
        "INSERT INTO wins VALUES (?, ?, ?, ?, ?, 1) ON CONFLICT (problem, device, threads, cache, tag) DO UPDATE SET "
        "count = count + 1",
        values);
    count = std::max(count, database.integer("SELECT count FROM wins WHERE " HONE_KEY " AND tag = ?", values));
  });
  return count;
}

std::vector<StoredPlan> Store::list() {
  std::vector<StoredPlan> plans;
  for_each_key([&](const std::vector<StoreKey>& keys) {
    read_or_throw([&](Database& database) {
      for (const StoreKey& key : keys) {
        database.run("SELECT tag, seconds FROM results WHERE " HONE_KEY
                     " AND status = 'ok' ORDER BY chosen DESC, seconds, tag LIMIT 1",
                     {key.problem, key.device, key.threads, key.cache}, [&](const Database::Row& row) {
                       plans.push_back({key, row.text(0), row.real(1)});
                     });
      }
    });
  });
  std::ranges::stable_sort(plans, {}, [](const StoredPlan& plan) -> const std::string& { return plan.key.device; });
  return plans;
}

Artefacts Store::artefacts(std::string_view kind, std::string_view key_prefix) {
  Artefacts found;
  read([&](Database& database) {
    found.merge(read_artefacts(database, kind, key_prefix));
    return false;
  });
  return found;
}

Artefacts Store::artefacts_or_throw(std::string_view kind, std::string_view key_prefix) {
  Artefacts found = base_ ? base_->artefacts(kind, key_prefix) : Artefacts{};
  const auto add = [&](Database& database) {
    for (auto& [key, value] : read_artefacts(database, kind, key_prefix)) found[key] = std::move(value);
  };
  read_or_throw(add);
  insist("read", [&] {
    if (file_ && memory_) add(*memory_);
  });
  return found;
}

void Store::put_all(std::string_view kind, const Artefacts& rows, const std::optional<std::string>& replaced) {
  write_or_throw([&](Database& database) {
    if (replaced) database.run("DELETE FROM artefacts WHERE kind = ? AND instr(key, ?) = 1", {kind, *replaced});
    for (const auto& [key, value] : rows) write_artefact(database, kind, key, value);
  });
}

std::optional<std::string> Store::get(std::string_view kind, std::string_view key) {
  std::optional<std::string> value;
  read([&](Database& database) {
    value = read_artefact(database, kind, key);
    return value.has_value();
  });
  return value;
}

void Store::put(std::string_view kind, std::string_view key, std::string_view value) {
  const auto change = [&](Database& database) { write_artefact(database, kind, key, value); };
  // In memory, binaries would pile up without end. A device keeps those that it has lately used.
  if (kind == kBinaryKind) {
    try_file(change);
  } else {
    write(change);
  }
}

void Store::put(std::string_view kind, const Artefacts& rows) {
  write([&](Database& database) {
    for (const auto& [key, value] : rows) write_artefact(database, kind, key, value);
  });
}

}  // namespace hone::impl
