#include "store/store.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "engine/log.h"
#include "problem/fail.h"
#include "store/schema.h"

#define HONE_KEY "problem = ? AND device = ? AND threads = ? AND cache = ?"

namespace hone::impl {
namespace {

using Row = Database::Row;

std::string environment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

Record read_record(Database& database, const StoreKey& key) {
  Record record;
  const std::initializer_list<Database::Value> values{key.problem, key.device, key.threads, key.cache};
  database.run("SELECT tag, status, message, seconds, error, notes, workspace, version FROM results WHERE " HONE_KEY
               " ORDER BY status != 'ok', chosen DESC, seconds, tag",
               values, [&](const Row& row) {
                 const auto* status = std::ranges::find(kOutcomeNames, row.text(1));
                 if (status == kOutcomeNames.end()) return;
                 record.ranking.push_back({row.text(0), static_cast<Outcome>(status - kOutcomeNames.begin()),
                                           row.text(2), row.real(3), 0, row.real(4), Notes(row.integer(5)),
                                           size_t(row.integer(6)), row.text(7)});
               });
  database.run("SELECT engine, version, scope FROM searches WHERE " HONE_KEY, values, [&](const Row& row) {
    record.finished.push_back({row.text(0), row.text(1), row.text(2)});
  });
  return record;
}

void write_record(Database& database, const StoreKey& key, const Record& record) {
  database.run("DELETE FROM results WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
  database.run("DELETE FROM searches WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
  for (const Measurement& m : record.ranking) {
    database.run("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, strftime('%s'))",
                 {key.problem, key.device, key.threads, key.cache, m.tag, m.version, name(m.outcome), m.message,
                  m.seconds, std::isnan(m.error) ? HUGE_VAL : m.error, int64_t{m.notes}, int64_t(m.workspace),
                  int64_t{m.ok() && &m == record.ranking.data() ? 1 : 0}});
  }
  for (const FinishedSearch& search : record.finished) {
    database.run("INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?, ?)",
                 {key.problem, key.device, key.threads, key.cache, search.engine, search.version, search.scope});
  }
}

}  // namespace

std::string default_store_path() {
  if (std::string path = environment("HONE_DB"); !path.empty()) return path == "none" ? "" : path;
  if (const std::string folder = environment("XDG_CACHE_HOME"); folder.starts_with('/'))
    return folder + "/hone/plans.db";
  const std::string home = environment("HOME");
  return home.empty() ? "" : home + "/.cache/hone/plans.db";
}

void Store::warn_once(std::string_view consequence, const std::exception& error) {
  if (!std::exchange(warned_, true))
    warn(fmt::format("the store {} {}: {}", printable(path_, 400), consequence, error.what()));
}

Database* Store::readable_file() {
  if (path_.empty() || (!file_ && !std::filesystem::exists(path_))) return nullptr;
  if (!file_) file_.emplace(path_);
  file_has_schema_ = file_has_schema_ || has_schema(*file_);
  return file_has_schema_ ? &*file_ : nullptr;
}

void Store::read(const std::function<bool(Database&)>& query) {
  const std::lock_guard lock(mutex_);
  try {
    if (memory_ && query(*memory_)) return;
    if (Database* file = readable_file()) query(*file);
  } catch (const std::exception& error) {
    warn_once("cannot be read, so hone goes on without it", error);
  }
}

void Store::write(const std::function<void(Database&)>& changes) {
  const std::lock_guard lock(mutex_);
  const auto change = [&](std::optional<Database>& database, const std::string& path) {
    try {
      const std::filesystem::path folder = std::filesystem::path(path).parent_path();
      if (!database && !folder.empty()) std::filesystem::create_directories(folder);
      if (!database) database.emplace(path);
      database->transaction([&] {
        create_schema_if_missing(*database);
        changes(*database);
      });
      return true;
    } catch (const std::exception& error) {
      warn_once("cannot be written, so results last only as long as this process", error);
      return false;
    }
  };
  unwritable_ = unwritable_ || path_.empty() || !change(file_, path_);
  if (unwritable_) change(memory_, "");
}

Record Store::load(const StoreKey& key) {
  Record record;
  read([&](Database& database) {
    record = read_record(database, key);
    return !record.ranking.empty();
  });
  return record;
}

void Store::update(const StoreKey& key, const std::function<Record(Record)>& change) {
  const Record before = load(key);  // What a file that can only be read holds is carried over into memory.
  write([&](Database& database) {
    const Record current = read_record(database, key);
    write_record(database, key, change(current.ranking.empty() ? before : current));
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
    count = database.integer("SELECT count FROM wins WHERE " HONE_KEY " AND tag = ?", values);
  });
  return count;
}

std::vector<StoredPlan> Store::list() {
  const std::lock_guard lock(mutex_);
  std::vector<StoredPlan> plans;
  try {
    for (Database* database : {readable_file(), memory_ ? &*memory_ : nullptr}) {
      if (database == nullptr) continue;
      database->run(
          "SELECT problem, device, threads, cache, tag, seconds FROM results WHERE chosen ORDER BY device, problem", {},
          [&](const Row& row) {
            plans.push_back({{row.text(0), row.text(1), row.integer(2), row.text(3)}, row.text(4), row.real(5)});
          });
    }
  } catch (const std::exception& error) {
    fail(Status::store_error, "the store {} cannot be read: {}", printable(path_, 400), error.what());
  }
  return plans;
}

std::optional<std::string> Store::get(std::string_view kind, std::string_view key) {
  std::optional<std::string> value;
  read([&](Database& database) {
    database.run("SELECT value FROM artefacts WHERE kind = ? AND key = ?", {kind, key},
                 [&](const Row& row) { value = row.text(0); });
    return value.has_value();
  });
  return value;
}

void Store::put(std::string_view kind, std::string_view key, std::string_view value) {
  write([&](Database& database) {
    database.run("INSERT OR REPLACE INTO artefacts VALUES (?, ?, CAST(? AS BLOB))", {kind, key, value});
  });
}

}  // namespace hone::impl
