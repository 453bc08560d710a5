// Rows of the store's tables, to and from their types.
#pragma once

#include <functional>
#include <set>
#include <span>

#include "store/database.h"
#include "store/record.h"

// The condition that picks one key's rows. Its four values come first.
#define HONE_KEY "problem = ? AND device = ? AND threads = ? AND cache = ?"

namespace hone::impl {

// The kinds of artefact that are results of tuning. The others only spare work.
constexpr std::string_view kLocalSizeKind = "local size", kMeasurementKind = "measurement";

// Of a query whose first columns are problem, device, threads and cache.
StoreKey key_in(const Database::Row& row);

// The first `most` keys that come after `last` in the tables' own order: by problem, device, threads and cache.
std::vector<StoreKey> read_keys(Database& database, const StoreKey& last, int64_t most);

// Best first. After a merge, the plan that each tuning chose is marked, and the fastest of them leads.
void read_results(Database& database, const StoreKey& key, const std::function<void(Measurement, bool chosen)>& each);
std::vector<FinishedSearch> read_searches(Database& database, const StoreKey& key);
std::optional<std::string> read_artefact(Database& database, std::string_view kind, std::string_view key);
Artefacts read_artefacts(Database& database, std::string_view kind, std::string_view key_prefix);

// Its results and searches.
void erase_record(Database& database, const StoreKey& key);
void write_result(Database& database, const StoreKey& key, const Measurement& result, bool chosen);
void write_search(Database& database, const StoreKey& key, const FinishedSearch& search);
void write_artefact(Database& database, std::string_view kind, std::string_view key, std::string_view value);

// As Store::problems_matching(). It seeks from one value of a key to the next, so other problems cost nothing.
std::set<std::string> read_problems_matching(Database& database, std::span<const std::string> pattern,
                                             const StoreKey& key);

}  // namespace hone::impl
