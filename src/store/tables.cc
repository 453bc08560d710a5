#include "store/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <tuple>

namespace hone::impl {

StoreKey key_in(const Database::Row& row) { return {row.text(0), row.text(1), row.integer(2), row.text(3)}; }

std::vector<StoreKey> read_keys(Database& database, const StoreKey& last, int64_t most) {
  const auto before = [](const StoreKey& a, const StoreKey& b) {
    return std::tie(a.problem, a.device, a.threads, a.cache) < std::tie(b.problem, b.device, b.threads, b.cache);
  };
  std::set<StoreKey, decltype(before)> keys;
  for (const std::string_view table : {"results", "searches", "wins"}) {
    database.run(fmt::format("SELECT DISTINCT {0} FROM {1} WHERE ({0}) > (?, ?, ?, ?) ORDER BY {0} LIMIT ?",
                             "problem, device, threads, cache", table),
                 {last.problem, last.device, last.threads, last.cache, most}, [&](const Database::Row& row) {
                   // A key of the wrong type would come again and again.
                   if (!before(last, *keys.insert(key_in(row)).first))
                     throw DamagedDatabase("its keys are out of order");
                 });
  }
  return {keys.begin(), std::next(keys.begin(), std::min(most, int64_t(keys.size())))};
}

void read_results(Database& database, const StoreKey& key, const std::function<void(Measurement, bool)>& each) {
  database.run(
      "SELECT tag, status, message, seconds, error, notes, workspace, version, chosen FROM results WHERE " HONE_KEY
      " ORDER BY status != 'ok', chosen DESC, seconds, tag",
      {key.problem, key.device, key.threads, key.cache}, [&](const Database::Row& row) {
        const auto outcome = outcome_named(row.text(1));
        if (!outcome) return;
        each({row.text(0), *outcome, row.text(2), row.real(3), 0, row.real(4), Notes(row.integer(5)),
              size_t(row.integer(6)), row.text(7)},
             row.integer(8) != 0);
      });
}

std::vector<FinishedSearch> read_searches(Database& database, const StoreKey& key) {
  std::vector<FinishedSearch> searches;
  database.run("SELECT engine, version, scope FROM searches WHERE " HONE_KEY,
               {key.problem, key.device, key.threads, key.cache}, [&](const Database::Row& row) {
                 searches.push_back({row.text(0), row.text(1), row.text(2)});
               });
  return searches;
}

std::optional<std::string> read_artefact(Database& database, std::string_view kind, std::string_view key) {
  std::optional<std::string> value;
  database.run("SELECT value FROM artefacts WHERE kind = ? AND key = ?", {kind, key},
               [&](const Database::Row& row) { value = row.text(0); });
  return value;
}

Artefacts read_artefacts(Database& database, std::string_view kind, std::string_view key_prefix) {
  Artefacts found;
  database.run("SELECT key, value FROM artefacts WHERE kind = ? AND instr(key, ?) = 1", {kind, key_prefix},
               [&](const Database::Row& row) { found.emplace(row.text(0), row.text(1)); });
  return found;
}

void erase_record(Database& database, const StoreKey& key) {
  database.run("DELETE FROM results WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
  database.run("DELETE FROM searches WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
}

void write_result(Database& database, const StoreKey& key, const Measurement& result, bool chosen) {
  database.run("INSERT OR REPLACE INTO results VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, strftime('%s'))",
               {key.problem, key.device, key.threads, key.cache, result.tag, result.version, name(result.outcome),
                result.message, result.seconds, std::isnan(result.error) ? HUGE_VAL : result.error,
                int64_t{result.notes}, int64_t(result.workspace), int64_t{chosen && result.ok() ? 1 : 0}});
}

void write_search(Database& database, const StoreKey& key, const FinishedSearch& search) {
  database.run("INSERT OR REPLACE INTO searches VALUES (?, ?, ?, ?, ?, ?, ?)",
               {key.problem, key.device, key.threads, key.cache, search.engine, search.version, search.scope});
}

void write_artefact(Database& database, std::string_view kind, std::string_view key, std::string_view value) {
  database.run("INSERT OR REPLACE INTO artefacts VALUES (?, ?, CAST(? AS BLOB))", {kind, key, value});
}

std::set<std::string> read_problems_matching(Database& database, std::span<const std::string> pattern,
                                             const StoreKey& key) {
  const auto first_from = [&](const std::string& start) {
    std::string problem;
    database.run("SELECT problem FROM results WHERE problem >= ? ORDER BY problem LIMIT 1", {start},
                 [&](const Database::Row& row) { problem = row.text(0); });
    return problem;
  };
  std::vector<std::string> prefixes{pattern.front()};
  for (const std::string& word : pattern.subspan(1)) {
    if (word.ends_with('=') && !(&word - 1)->ends_with('='))
      std::erase_if(prefixes, [&](const std::string& prefix) { return !first_from(prefix).starts_with(prefix); });
    for (size_t i = 0, count = prefixes.size(); i < count; ++i) {
      const std::string stem = prefixes[i] + ' ' + word;
      if (!word.ends_with('=')) prefixes[i] = stem;
      // '!' follows the blank, so the next seek passes over all problems with this value.
      for (std::string next = word.ends_with('=') ? first_from(stem) : ""; next.starts_with(stem);
           next = first_from(prefixes.back() + '!'))
        prefixes.push_back(next.substr(0, next.find(' ', stem.size())));
    }
  }
  std::set<std::string> problems;
  for (const std::string& problem : prefixes) {
    if (database.integer("SELECT EXISTS (SELECT 1 FROM results WHERE " HONE_KEY " AND status = 'ok')",
                         {problem, key.device, key.threads, key.cache}) != 0)
      problems.insert(problem);
  }
  return problems;
}

}  // namespace hone::impl
