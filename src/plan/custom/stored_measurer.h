// A measurer for users' candidates that stores each result as it comes, and keeps to the limits of one tuning.
//
// Its rows in the store are of the kind "measurement", and each value is a packed Measurement (tune/measure/fields.h).
// PREFIX is results_prefix(), a digest of the device and the kernel. The keys are:
//   PREFIX TAG               A candidate's result. If the files of its build are known, a digest of the tag and a
//                            digest of their list stand in place of the tag.
//   files DIGEST             Such a list of files (dependencies.h), as the message. Many results share one list.
//   postponed PREFIX         The tags that a budget gave up, as the message.
//   family DIGEST PREFIX     The size of a search that others can start from, as the message (earlier_searches.h).
//   concluded PREFIX DIGEST  Marks a search that mode=once does not continue.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/budget.h"
#include "store/store.h"
#include "tune/measure/in_progress.h"
#include "tune/measure/measurer.h"

namespace hone::impl {

// How much is measured where the store has results.
enum class Effort {
  tune,    // What it lacks.
  once,    // The same, unless a search of this space has come to its end or to these limits.
  retune,  // All of it again.
  frozen,  // Nothing.
};
inline constexpr std::array<std::string_view, 4> kEffortNames{"tune", "once", "retune", "frozen"};

struct Tuning {
  int64_t max_evaluations = 0;  // Of new candidates. 0: no limit.
  double budget = 0;            // Seconds. 0: no limit. One candidate is always tried.
  int threads = 1;              // How many candidates are built at once, and so the size of a batch.
  Sampling sampling = Sampling::race;
  // The device as its option names it. Tuners that name the same one share its lock. Empty: none.
  std::string locked_device = "cpu";
  Store* store = nullptr;   // Results found there under the two keys are not measured again.
  std::string device = {};  // The device's fingerprint.
  std::string kernel = {};  // All else that a result depends on, except the knobs' lists of values.
  // Tunings of one family are of the same kernel, on other devices or at other sizes. Empty: it has no relatives.
  std::string family = {};
  std::string size = {};  // Any text. The numbers in it decide which relatives are nearest.
  // If it is set, the builder gives each result a `version`, which lists the files that its build read as the
  // Dependencies of this folder. The result is stored with that list, and not at all without one.
  std::optional<std::filesystem::path> folder = {};
  Effort effort = Effort::tune;
  double timeout = 0;  // The builder's limit of a run. What timed out under a shorter one is measured again.
  std::function<bool()> interrupted = {};
  std::function<void(const Measurement&)> on_result = {};  // As Measurer::Settings says.
  // Copies of a tuning share it, so that another thread can give the tuning up, and postpone() these candidates.
  std::shared_ptr<InProgress> in_progress = std::make_shared<InProgress>();
};

// The start of the keys of its results in the store.
std::string results_prefix(const Tuning& tuning);

class StoredMeasurer {
 public:
  // Both must outlive it.
  StoredMeasurer(Builder& builder, const Tuning& tuning);

  // What earlier tunings found.
  std::vector<Measurement> stored() const;
  // The candidates that earlier budgets gave up. Under a budget they are tried last, singly and in this order.
  std::vector<std::string> postponed() const;
  // How many candidates to pass to the next measure(); 0 when the limits are reached.
  size_t batch_size() const;
  void measure(std::span<const std::string> tags) { measurer_.measure(tags); }
  // In the order of evaluation. Those that a limit cut off are there as skipped.
  const std::vector<Measurement>& results() const { return measurer_.results(); }
  // Races the best few once more, and stores their refined times.
  void finish();

 private:
  // Why nothing more is tried; empty while something is.
  std::string reason_to_stop() const;
  bool must_abandon() const;
  void keep(const Measurement& result);
  std::string key_of(const Measurement& result) const;
  // As the store holds it; nothing if it is not to be stored.
  std::optional<std::string> row_of(Measurement result) const;

  const Tuning& tuning_;
  const Budget budget_;
  const std::string prefix_;  // Of its keys in the store.
  std::optional<CrashMarker> crash_marker_;
  const std::unique_ptr<Builder> builder_;
  Measurer measurer_;
  bool any_tried_ = false;  // Until then, only an interrupt stops the tuning.
};

// For a tuner that ends on purpose while a candidate runs, so that its end is not held against that candidate.
void excuse_running_candidate(const Tuning& tuning);

// Warns that the budget has cut off the candidates in progress, and puts them last for later tunings.
void postpone(const Tuning& tuning);

// One result for each tag, in order.
std::vector<Measurement> measure_list(std::span<const std::string> tags, Builder& builder, const Tuning& tuning);

}  // namespace hone::impl
