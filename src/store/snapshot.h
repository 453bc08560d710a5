// Some of a store's results of tuning, as a value that can be merged with another store's.
//
// Each rule of the merge takes the greater of two things by a fixed order, or their union. So it gives the same result
// in any order, in any grouping, and when repeated.
//
//   Where two differ in       The merge keeps
//   an engine's version       all of the later version's results for that key, and none of the earlier one's
//   a candidate's status      `wrong` before `ok`, and `ok` before other failures, which may have been the machine's
//   a candidate's time        the shorter
//   the chosen plan           both marks, so that the faster of the two plans is used
//   finished searches         all
//   a local size              the one for which more sizes were tried
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "store/store.h"

namespace hone::impl {

struct SavedResult {
  Measurement measurement;
  bool chosen = false;
};

struct EngineResults {
  std::string version;
  std::map<std::string, SavedResult> results = {};  // By tag.
  std::set<std::string> searched = {};              // The scopes of its finished searches.
};

// All that is known of one key.
struct StoreEntry {
  std::map<std::string, EngineResults> engines;
  std::map<std::string, int64_t> wins;  // By tag.

  void merge(const std::string& engine, const EngineResults& theirs);
  void merge(const StoreEntry& theirs);
};

struct Snapshot {
  using ArtefactKey = std::pair<std::string, std::string>;  // Kind and key.

  std::map<StoreKey, StoreEntry> entries;
  std::map<ArtefactKey, std::string> artefacts;  // Local sizes, and measurements of users' kernels.

  void merge(const ArtefactKey& key, const std::string& value);
};

// A whole store is passed on in parts of about this many rows. That takes a few megabytes, and holds the store's lock
// for some tens of milliseconds.
constexpr size_t kRowsOfAPart = 4000;
using PartSink = std::function<void(const Snapshot& part)>;

// The entries in their order, and then the artefacts in theirs. The store is not locked during the calls, so each entry
// is whole, but two may be from different times. It keeps to the devices whose fingerprints hold `part_of_device`; a
// user's kernel does not tell its device, and always comes.
void for_each_part(Store& store, std::string_view part_of_device, const PartSink& each);

// Merges it into the store, all or nothing. With `replace`, what it has takes the place of the store's under that key.
// Returns the number of entries that changed.
int64_t add_snapshot(Store& store, const Snapshot& snapshot, bool replace = false);

}  // namespace hone::impl
