#include "plan/custom/stored_measurer.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/digest.h"
#include "base/fail.h"
#include "base/log.h"
#include "plan/custom/dependencies.h"
#include "store/tables.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

// A list of files is the message of a row of its own under this prefix, as many results share it.
constexpr std::string_view kFileListPrefix = "files ";
// So is the list of a tuning's postponed candidates.
constexpr std::string_view kPostponedPrefix = "postponed ";

std::string postponed_key(const Tuning& tuning) { return std::string(kPostponedPrefix) + results_prefix(tuning); }

std::vector<std::string> postponed_in_store(const Tuning& tuning) {
  if (tuning.store == nullptr) return {};
  const auto row = unpacked_measurement(tuning.store->get(kMeasurementKind, postponed_key(tuning)).value_or(""));
  return row ? unpacked(row->message).value_or(Fields{}) : Fields{};
}

// Removes the results that a candidate had with other files, so that edits do not make the store grow.
void remove_other_versions(Store& store, const std::string& key) {
  const std::string candidate = key.substr(0, key.size() - kDigestLength);
  const Artefacts rows = store.artefacts(kMeasurementKind, candidate);
  if (rows.size() == rows.count(key)) return;
  try {
    store.put_all(kMeasurementKind, {}, candidate);
  } catch (const Error&) {
    return;  // They only take up room, and the store never fails a tuning.
  }
}

// Stores each list of files that comes from a build, and leaves only its digest in the result.
class FileListRecorder final : public Builder {
 public:
  FileListRecorder(Builder& inner, Store* store) : inner_(inner), store_(store) {}

  std::unique_ptr<Runner> build(const std::string& tag) override { return inner_.build(tag); }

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
  Builder& inner_;
  Store* const store_;
  std::set<std::string> kept_;
};

}  // namespace

std::string results_prefix(const Tuning& tuning) {
  Fields fields{tuning.device, tuning.kernel};
  if (tuning.folder) fields.emplace_back(kFileListPrefix);
  return digest_of(packed(fields)) + ' ';
}

StoredMeasurer::StoredMeasurer(Builder& builder, const Tuning& tuning)
    : tuning_(tuning),
      budget_(tuning.budget > 0 ? std::optional(tuning.budget) : std::nullopt,
              [&tuning] { return tuning.interrupted && tuning.interrupted(); }),
      prefix_(results_prefix(tuning)),
      crash_marker_(tuning.store != nullptr ? std::optional<CrashMarker>(std::in_place, *tuning.store, prefix_)
                                            : std::nullopt),
      builder_(std::make_unique<FileListRecorder>(builder, tuning.store)),
      measurer_(*builder_, {.sampling = tuning.sampling,
                            .threads = tuning.threads,
                            .device = tuning.locked_device,
                            .reason_to_stop = [this](int64_t) { return reason_to_stop(); },
                            // A user's code in this process expects no exception but its own.
                            .abandon = builder.isolated() ? [this] { return must_abandon(); } : std::function<bool()>(),
                            .on_result = [this](const Measurement& result) { keep(result); },
                            .crash_marker = crash_marker_ ? &*crash_marker_ : nullptr,
                            .in_progress = tuning.in_progress.get()}) {}

std::vector<Measurement> StoredMeasurer::stored() const {
  std::vector<Measurement> results;
  if (tuning_.store == nullptr || tuning_.effort == Effort::retune) return results;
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
    if (!result || (tuning_.folder && !unchanged(key.substr(key.size() - kDigestLength)))) continue;
    if (result->outcome != Outcome::timeout || std::exchange(result->seconds, 0) >= tuning_.timeout)
      results.push_back(std::move(*result));
  }
  return results;
}

std::string StoredMeasurer::reason_to_stop() const {
  return any_tried_ || budget_.is_interrupted() ? budget_.reason_to_stop() : "";
}

bool StoredMeasurer::must_abandon() const { return any_tried_ ? budget_.must_abandon() : budget_.is_interrupted(); }

size_t StoredMeasurer::batch_size() const {
  if (tuning_.effort == Effort::frozen || !reason_to_stop().empty()) return 0;
  const int64_t left = tuning_.max_evaluations > 0 ? tuning_.max_evaluations - std::ssize(results()) : INT64_MAX;
  return std::min<int64_t>(left, tuning_.threads);
}

std::vector<std::string> StoredMeasurer::postponed() const {
  return tuning_.budget > 0 && tuning_.effort != Effort::retune ? postponed_in_store(tuning_)
                                                                : std::vector<std::string>();
}

// The key holds the digest of the build's files, so that importing a result from other files replaces nothing.
std::string StoredMeasurer::key_of(const Measurement& result) const {
  return prefix_ + (tuning_.folder ? digest_of(result.tag) + result.version : result.tag);
}

std::optional<std::string> StoredMeasurer::row_of(Measurement result) const {
  if (tuning_.store == nullptr || result.lacked_memory() || (tuning_.folder && result.version.empty()))
    return std::nullopt;
  if (result.outcome == Outcome::timeout) result.seconds = tuning_.timeout;
  return packed(result);
}

void StoredMeasurer::keep(const Measurement& result) {
  any_tried_ = true;
  if (const auto row = row_of(result)) {
    if (tuning_.folder) remove_other_versions(*tuning_.store, key_of(result));
    tuning_.store->put(kMeasurementKind, key_of(result), *row);
  }
  if (tuning_.on_result) tuning_.on_result(result);
}

void StoredMeasurer::finish() {
  postpone(tuning_);
  if (results().empty()) return;
  measurer_.run_final();
  if (tuning_.store == nullptr) return;
  Artefacts rows;
  for (const Measurement& result : results()) {
    if (const auto row = result.ok() ? row_of(result) : std::nullopt) rows[key_of(result)] = *row;
  }
  tuning_.store->put(kMeasurementKind, rows);
}

// Any watched run that returns clears the crash marker.
void excuse_running_candidate(const Tuning& tuning) {
  if (tuning.store != nullptr) CrashMarker(*tuning.store, results_prefix(tuning)).watch("", [] {});
}

void postpone(const Tuning& tuning) {
  const std::vector<std::string> tags = tuning.in_progress->take();
  if (tags.empty() || tuning.budget == 0 || (tuning.interrupted && tuning.interrupted())) return;
  std::vector<std::string> all = postponed_in_store(tuning);
  for (const std::string& tag : tags) {
    warn(fmt::format("the budget ended, and {} was given up before it had a result", printable(tag, 400)));
    std::erase(all, tag);
    all.push_back(tag);
  }
  if (tuning.store != nullptr)
    tuning.store->put(kMeasurementKind, postponed_key(tuning), packed(Measurement{.tag = "", .message = packed(all)}));
}

std::vector<Measurement> measure_list(std::span<const std::string> tags, Builder& builder, const Tuning& tuning) {
  StoredMeasurer measurer(builder, tuning);
  std::map<std::string, Measurement> known;
  for (const Measurement& result : measurer.stored()) known.emplace(result.tag, result);
  std::vector<std::string> wanted;
  for (const std::string& tag : tags) {
    if (known.emplace(tag, Measurement{tag, Outcome::skipped, "a limit was reached"}).second) wanted.push_back(tag);
  }
  size_t singles = 0;
  for (const std::string& tag : measurer.postponed()) {
    if (std::erase(wanted, tag) == 0) continue;
    wanted.push_back(tag);
    ++singles;
  }
  for (std::span<const std::string> rest = wanted; !rest.empty();) {
    const size_t count = std::min(measurer.batch_size(), rest.size() > singles ? rest.size() - singles : 1);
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
