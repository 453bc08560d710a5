#include "custom/stored_measurer.h"

#include <map>
#include <set>
#include <utility>

#include "custom/dependencies.h"
#include "engine/digest.h"
#include "measure/fields.h"
#include "store/tables.h"

namespace hone::impl {
namespace {

// A list of files is the message of a row of its own under this prefix, as many results share it.
constexpr std::string_view kFileListPrefix = "files ";

std::string prefix_of(const Tuning& tuning) {
  Fields fields{tuning.device, tuning.kernel};
  if (tuning.folder) fields.emplace_back(kFileListPrefix);
  return digest_of(packed(fields)) + ' ';
}

// Stores each list of files that comes from a build, and leaves only its digest in the result.
class ListKeeper final : public Workshop {
 public:
  ListKeeper(Workshop& inner, Store* store) : inner_(inner), store_(store) {}

  std::unique_ptr<Contestant> build(const std::string& tag) override { return inner_.build(tag); }

  std::vector<Entry> build_all(std::span<const std::string> tags, int threads) override {
    std::vector<Entry> entries = inner_.build_all(tags, threads);
    for (Entry& entry : entries) {
      std::string& version = entry.result.version;
      if (version.empty()) continue;
      const Measurement list{.tag = "", .message = std::exchange(version, digest_of(version))};
      if (store_ != nullptr && kept_.insert(version).second)
        store_->put(kMeasurementKind, std::string(kFileListPrefix) + version, packed(list));
    }
    return entries;
  }

 private:
  Workshop& inner_;
  Store* const store_;
  std::set<std::string> kept_;
};

}  // namespace

StoredMeasurer::StoredMeasurer(Workshop& workshop, const Tuning& tuning)
    : tuning_(tuning),
      prefix_(prefix_of(tuning)),
      vigil_(tuning.store != nullptr ? std::optional<Vigil>(std::in_place, *tuning.store, prefix_) : std::nullopt),
      workshop_(std::make_unique<ListKeeper>(workshop, tuning.store)),
      measurer_(*workshop_,
                {.sampling = tuning.sampling,
                 .threads = tuning.threads,
                 .device = tuning.turns,
                 .reason_to_stop = [this](int64_t) { return reason_to_stop(); },
                 // A user's code in this process expects no exception but its own.
                 .abandon = workshop.isolated() ? [this] { return must_abandon(); } : std::function<bool()>(),
                 .on_result = [this](const Measurement& result) { keep(result); },
                 .vigil = vigil_ ? &*vigil_ : nullptr}) {}

std::vector<Measurement> StoredMeasurer::stored() const {
  std::vector<Measurement> results;
  if (tuning_.store == nullptr || tuning_.afresh) return results;
  Dependencies files(tuning_.folder.value_or(""));
  std::map<std::string, bool> verdicts;
  const auto unchanged = [&](const std::string& version) {
    const auto [verdict, is_new] = verdicts.try_emplace(version);
    if (!is_new) return verdict->second;
    const auto list =
        unpacked_measurement(tuning_.store->get(kMeasurementKind, std::string(kFileListPrefix) + version).value_or(""));
    return verdict->second = list && files.unchanged(list->message);
  };
  for (const auto& [key, value] : tuning_.store->artefacts(kMeasurementKind, prefix_)) {
    std::optional<Measurement> result = unpacked_measurement(value);
    if (!result || (tuning_.folder && !unchanged(result->tag.substr(0, kDigestLength)))) continue;
    if (tuning_.folder) result->tag.erase(0, kDigestLength);
    if (result->outcome != Outcome::timeout || std::exchange(result->seconds, 0) >= tuning_.timeout)
      results.push_back(std::move(*result));
  }
  return results;
}

std::string StoredMeasurer::reason_to_stop() const {
  if (tuning_.interrupted && tuning_.interrupted()) return "interrupted";
  return any_tried_ && tuning_.budget > 0 && watch_.seconds() >= tuning_.budget ? "the budget was spent" : "";
}

bool StoredMeasurer::must_abandon() const {
  if (tuning_.interrupted && tuning_.interrupted()) return true;
  return any_tried_ && tuning_.budget > 0 && watch_.seconds() >= tuning_.budget + overtime_for(tuning_.budget);
}

size_t StoredMeasurer::batch_size() const {
  if (!reason_to_stop().empty()) return 0;
  const int64_t left = tuning_.max_evaluations > 0 ? tuning_.max_evaluations - std::ssize(results()) : INT64_MAX;
  return std::min<int64_t>(left, tuning_.threads);
}

std::optional<std::string> StoredMeasurer::row_of(Measurement result) const {
  if (tuning_.store == nullptr || result.lacked_memory() || (tuning_.folder && result.version.empty()))
    return std::nullopt;
  if (result.outcome == Outcome::timeout) result.seconds = tuning_.timeout;
  if (tuning_.folder) result.tag.insert(0, result.version);
  return packed(result);
}

void StoredMeasurer::keep(const Measurement& result) {
  any_tried_ = true;
  if (const auto row = row_of(result)) tuning_.store->put(kMeasurementKind, prefix_ + result.tag, *row);
  if (tuning_.on_result) tuning_.on_result(result);
}

void StoredMeasurer::finish() {
  measurer_.run_final();
  if (tuning_.store == nullptr) return;
  Artefacts rows;
  for (const Measurement& result : results()) {
    if (const auto row = result.ok() ? row_of(result) : std::nullopt) rows[prefix_ + result.tag] = *row;
  }
  tuning_.store->put(kMeasurementKind, rows);
}

// A trial that ends clears the note of the one before.
void excuse_running_candidate(const Tuning& tuning) {
  if (tuning.store != nullptr) Vigil(*tuning.store, prefix_of(tuning)).watch("", [] {});
}

std::vector<Measurement> measure_list(std::span<const std::string> tags, Workshop& workshop, const Tuning& tuning) {
  StoredMeasurer measurer(workshop, tuning);
  std::map<std::string, Measurement> known;
  for (const Measurement& result : measurer.stored()) known.emplace(result.tag, result);
  std::vector<std::string> wanted;
  for (const std::string& tag : tags) {
    if (known.emplace(tag, Measurement{tag, Outcome::skipped, "a limit was reached"}).second) wanted.push_back(tag);
  }
  for (std::span<const std::string> rest = wanted; !rest.empty();) {
    const size_t count = std::min(measurer.batch_size(), rest.size());
    if (count == 0) break;
    measurer.measure(rest.first(count));
    rest = rest.subspan(count);
  }
  measurer.finish();
  for (const Measurement& result : measurer.results()) known[result.tag] = result;
  std::vector<Measurement> results;
  for (const std::string& tag : tags) results.push_back(known.at(tag));
  return results;
}

}  // namespace hone::impl
