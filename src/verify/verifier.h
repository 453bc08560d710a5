// Checks the kernels of one problem against the reference.
//
// A kernel runs on private tensors (trial.h), with its outputs and workspace poisoned and guard zones round them. Its
// inputs must come back unchanged. There is a trial for each kind of data:
//   real      The error on this data is the one that is reported.
//   whole     Where no step can round, an exact engine must match bit for bit. A CRC-32 of the result in the store
//             spares the reference next time.
//   skewed    A candidate that needs math=fast skips this trial.
//   extreme   Exactly the right outputs must be NaN or infinite. One that needs math=fast need only keep every NaN.
//
// The data is fitted to each problem so that the check can fail: most outputs are unclamped and moved by the product,
// and 8-bit types take their full range. Each trial has tensors and expected outputs of its own, so checking takes two
// to eight times the problem's memory. Where that would fill half of the device, only two trials are held at a time.
#pragma once

#include <functional>
#include <map>

#include "verify/trial.h"

namespace hone::impl {

class Verifier {
 public:
  // Throws Status::out_of_memory if the private tensors would not fit. `hashes` may be null.
  Verifier(const Device& device, const Problem& problem, Cache* hashes);

  // Checks the kernel on every kind of data that a candidate with these notes must get right. The verdict's error is
  // the one on real-valued data. The kernel's exceptions pass through.
  Verdict check_fully(const Kernel& kernel, bool exact_kernel, Notes notes = 0);
  // The check that tuning makes. It skips the skewed and the extreme data for hone's own exact engines, because the
  // conformance tests already run those engines on such data.
  Verdict check(const Kernel& kernel, const EngineInfo& engine, Notes notes);

  // Does ahead of time what the first check() of a kernel of this engine would have to: it makes the data and runs the
  // reference. It launches no kernel, so it does not need the device lock.
  void prepare_for(const EngineInfo& engine);

  // The checked tensors serve for timing too. A launch is valid until the next call of any method.
  std::shared_ptr<PackedConstant> constant_for(const Kernel& kernel) {
    return trial(DataKind::real).constant_for(kernel);
  }
  Launch launch(const Kernel& kernel, const PackedConstant* constant) {
    return trial(DataKind::real).launch(constant, workspace_for(kernel));
  }

 private:
  // The trials of skewed and of extreme data are set up when a kernel first needs them.
  Trial& trial(DataKind kind);
  void keep_trials(size_t count);
  // Runs the action. If it runs out of memory, drops all but `least_trials` trials and runs it once more.
  void allocate(size_t least_trials, const std::function<void()>& action);
  Verdict judge(DataKind kind, const Kernel& kernel, Match match, Notes notes);
  Verdict check_on_ordinary_data(const Kernel& kernel, bool exact_kernel, Notes notes);
  bool has_room_for_all_trials() const;
  Guarded& workspace_for(const Kernel& kernel);

  const Device& device_;
  const Problem problem_;
  Cache* const hashes_;
  std::map<DataKind, Trial> trials_;
  std::optional<Guarded> workspace_;
};

}  // namespace hone::impl
