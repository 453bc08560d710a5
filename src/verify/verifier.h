// Proves kernels right for one problem. docs/architecture.md says what a kernel must pass, and why.
#pragma once

#include <functional>
#include <map>

#include "verify/trial.h"

namespace hone::impl {

class Verifier {
 public:
  // Throws Status::out_of_memory if the private tensors would not fit. `hashes` may be null.
  Verifier(const Device& device, const Problem& problem, Cache* hashes);

  // On every kind of data that a candidate with these notes must get right. The error is that on real-valued data.
  // The kernel's exceptions pass through.
  Verdict check_fully(const Kernel& kernel, bool exact_kernel, Notes notes = 0);
  // The same, as a tuning does it. hone's own textbook sums are spared the skewed and the extreme data, on which the
  // conformance tests vouch for them.
  Verdict check(const Kernel& kernel, const EngineInfo& engine, Notes notes);

  // The checked tensors serve for timing too. A launch is valid until the next call of any method.
  std::shared_ptr<PackedConstant> constant_for(const Kernel& kernel) {
    return trial(DataKind::real).constant_for(kernel);
  }
  Launch launch(const Kernel& kernel, const PackedConstant* constant) {
    return trial(DataKind::real).launch(constant, workspace_for(kernel));
  }

 private:
  // Those that not every kernel needs are set up when the first one does.
  Trial& trial(DataKind kind);
  void keep_trials(size_t count);
  // Where memory is short, the trials take turns in it: all but this many are dropped, and the action is repeated.
  void allocate(size_t least_trials, const std::function<void()>& action);
  Verdict judge(DataKind kind, const Kernel& kernel, Match match);
  Verdict check_on_ordinary_data(const Kernel& kernel, bool exact_kernel);
  Guarded& workspace_for(const Kernel& kernel);

  const Device& device_;
  const Problem problem_;
  Cache* const hashes_;
  std::map<DataKind, Trial> trials_;
  std::optional<Guarded> workspace_;
};

}  // namespace hone::impl
