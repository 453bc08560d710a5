#include "store/snapshot.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <tuple>

#include "base/fail.h"
#include "engine/knobs.h"
#include "store/local_size_table.h"
#include "store/tables.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

// A wrong answer anywhere condemns a candidate. Any other failure may have been that machine's.
int weight(Outcome outcome) { return outcome == Outcome::wrong ? 2 : outcome == Outcome::ok ? 1 : 0; }

// Of two results of one candidate, that of the greater standing is kept.
auto standing(const Measurement& m) {
  return std::tuple(weight(m.outcome), -m.seconds, m.error, m.outcome, m.notes, m.workspace,
                    std::string_view(m.message));
}

void merge_result(SavedResult& ours, const SavedResult& theirs) {
  if (standing(ours.measurement) < standing(theirs.measurement)) ours.measurement = theirs.measurement;
  ours.chosen = (ours.chosen || theirs.chosen) && ours.measurement.ok();
}

bool outranks(std::string_view kind, const std::string& theirs, const std::string& ours) {
  if (kind == kLocalSizeKind) {
    const auto tried = [](const std::string& text) {
      const auto choice = local_size_choice(text);
      return choice ? choice->tried : -1;
    };
    return std::pair(tried(theirs), theirs) > std::pair(tried(ours), ours);
  }
  const Measurement their = unpacked_measurement(theirs).value_or(Measurement{}),
                    our = unpacked_measurement(ours).value_or(Measurement{});
  return std::pair(standing(their), theirs) > std::pair(standing(our), ours);
}

bool is_same(const StoreEntry& a, const StoreEntry& b) {
  const auto same_result = [](const auto& x, const auto& y) {
    return x.first == y.first && x.second.chosen == y.second.chosen &&
           standing(x.second.measurement) == standing(y.second.measurement);
  };
  return a.wins == b.wins && std::ranges::equal(a.engines, b.engines, [&](const auto& x, const auto& y) {
           return x.first == y.first && x.second.version == y.second.version &&
                  x.second.searched == y.second.searched &&
                  std::ranges::equal(x.second.results, y.second.results, same_result);
         });
}

StoreEntry read_entry(Database& database, const StoreKey& key) {
  StoreEntry entry;
  read_results(database, key, [&](const Measurement& m, bool chosen) {
    entry.merge(std::string(engine_of(m.tag)), {m.version, {{m.tag, {m, chosen}}}});
  });
  for (const FinishedSearch& search : read_searches(database, key))
    entry.merge(search.engine, {search.version, {}, {search.scope}});
  database.run("SELECT tag, count FROM wins WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache},
               [&](const Database::Row& row) { entry.wins[row.text(0)] = row.integer(1); });
  return entry;
}

void write_entry(Database& database, const StoreKey& key, const StoreEntry& entry) {
  erase_record(database, key);
  for (const auto& [name, engine] : entry.engines) {
    for (const auto& [tag, result] : engine.results) write_result(database, key, result.measurement, result.chosen);
    for (const std::string& scope : engine.searched) write_search(database, key, {name, engine.version, scope});
  }
  database.run("DELETE FROM wins WHERE " HONE_KEY, {key.problem, key.device, key.threads, key.cache});
  for (const auto& [tag, count] : entry.wins) {
    database.run("INSERT INTO wins VALUES (?, ?, ?, ?, ?, ?)",
                 {key.problem, key.device, key.threads, key.cache, tag, count});
  }
}

size_t rows_of(const StoreEntry& entry) {
  size_t rows = entry.wins.size();
  for (const auto& [name, engine] : entry.engines) rows += engine.results.size() + engine.searched.size();
  return rows;
}

// One part, for as many of the first `keys` as fit in it. Those are removed.
Snapshot take_entries(Store& store, std::deque<StoreKey>& keys) {
  Snapshot part;
  const size_t before = keys.size();
  store.read_or_throw([&](Database& database) {
    for (size_t rows = 0; rows < kRowsOfAPart && !keys.empty(); keys.pop_front()) {
      StoreEntry entry = read_entry(database, keys.front());
      rows += rows_of(entry);
      if (rows_of(entry) > 0) part.entries.emplace(keys.front(), std::move(entry));
    }
  });
  if (keys.size() == before) fail(Status::store_error, "the store was removed while it was being read");
  return part;
}

void for_each_part_of_kind(Store& store, std::string_view kind, std::string_view part_of_key, const PartSink& each) {
  for (std::string least;;) {
    Snapshot part;
    store.read_or_throw([&](Database& database) {
      database.run(
          "SELECT key, value FROM artefacts WHERE kind = ? AND key >= ? AND instr(key, ?) ORDER BY key LIMIT ?",
          {kind, least, part_of_key, int64_t{kRowsOfAPart}}, [&](const Database::Row& row) {
            if (row.text(0) < least) throw DamagedDatabase("its keys are out of order");
            part.artefacts[{std::string(kind), row.text(0)}] = row.text(1);
          });
    });
    if (part.artefacts.empty()) return;
    each(part);
    least = part.artefacts.rbegin()->first.second + '\0';
  }
}

}  // namespace

void StoreEntry::merge(const std::string& engine, const EngineResults& theirs) {
  const auto [place, added] = engines.try_emplace(engine, theirs);
  EngineResults& ours = place->second;
  // Results of two versions cannot stand side by side, as one stale result can make the whole key a miss.
  const int order = strverscmp(theirs.version.c_str(), ours.version.c_str());
  if (order > 0) ours = theirs;
  if (added || order != 0) return;
  for (const auto& [tag, result] : theirs.results)
    merge_result(ours.results.try_emplace(tag, result).first->second, result);
  ours.searched.insert(theirs.searched.begin(), theirs.searched.end());
}

void StoreEntry::merge(const StoreEntry& theirs) {
  for (const auto& [name, engine] : theirs.engines) merge(name, engine);
  for (const auto& [tag, count] : theirs.wins) wins[tag] = std::max(wins[tag], count);
}

void Snapshot::merge(const ArtefactKey& key, const std::string& value) {
  std::string& ours = artefacts.try_emplace(key, value).first->second;
  if (outranks(key.first, value, ours)) ours = value;
}

void for_each_part(Store& store, std::string_view part_of_device, const PartSink& each) {
  // The tables are in the order of problems, so the keys are sorted by device outside the store.
  Database sorted("", Database::private_file);
  sorted.run(
      "CREATE TABLE keys (problem, device, threads, cache, PRIMARY KEY (device, threads, problem, cache)) WITHOUT "
      "ROWID");
  sorted.transaction([&] {
    store.for_each_key([&](const std::vector<StoreKey>& keys) {
      for (const StoreKey& key : keys) {
        if (key.device.find(part_of_device) != std::string::npos)
          sorted.run("INSERT INTO keys VALUES (?, ?, ?, ?)", {key.problem, key.device, key.threads, key.cache});
      }
    });
  });
  std::deque<StoreKey> waiting;
  sorted.run("SELECT * FROM keys ORDER BY device, threads, problem, cache", {}, [&](const Database::Row& row) {
    waiting.push_back(key_in(row));
    if (waiting.size() >= kRowsOfAPart) each(take_entries(store, waiting));
  });
  while (!waiting.empty()) each(take_entries(store, waiting));
  for_each_part_of_kind(store, kLocalSizeKind, part_of_device, each);
  for_each_part_of_kind(store, kMeasurementKind, "", each);
}

int64_t add_snapshot(Store& store, const Snapshot& snapshot, bool replace) {
  int64_t changed = 0;
  store.write_or_throw([&](Database& database) {
    for (const auto& [key, theirs] : snapshot.entries) {
      const StoreEntry before = read_entry(database, key);
      StoreEntry after = replace ? StoreEntry{} : before;
      after.merge(theirs);
      if (is_same(before, after)) continue;
      write_entry(database, key, after);
      ++changed;
    }
    for (const auto& [key, theirs] : snapshot.artefacts) {
      const auto ours = read_artefact(database, key.first, key.second);
      if (!ours || replace || outranks(key.first, theirs, *ours))
        write_artefact(database, key.first, key.second, theirs);
    }
  });
  return changed;
}

}  // namespace hone::impl
