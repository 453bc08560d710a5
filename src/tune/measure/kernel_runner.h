// The runner for hone's own problems. It checks a kernel against the reference, and times it as it will be deployed:
// from the caller's layout to the caller's layout.
#pragma once

#include <functional>
#include <optional>

#include "engine/built.h"
#include "engine/staged_kernel.h"
#include "verify/verifier.h"

namespace hone::impl {

class KernelRunner {
 public:
  // With `cold`, a sample starts with the caches as a network leaves them (cache_state.h). With `callers`, kernels are
  // timed on those tensors, except for a constant B; they are still checked on private ones. A C that shares D's memory
  // is restored after each run.
  KernelRunner(const Device& device, const Problem& problem, Cache* hashes, bool cold, const Launch* callers = nullptr);

  // As Verifier::prepare_for().
  void prepare_for(const EngineInfo& engine) { verifier_.prepare_for(engine); }
  Verdict check(const Built& built);
  // Each call of the result times the kernel once more. It holds whatever that needs.
  std::function<double()> sampler(const Built& built);

  // The same, for one stage. With `prime`, a whole run first fills the workspace.
  std::function<double()> stage_sampler(const Built& built, size_t stage, const WorkSize& local, bool prime);

 private:
  // `previous` is the last sample of this kernel, or 0.
  double time(const Kernel& kernel, const Launch& launch, size_t b_bytes, double previous);
  void make_cold(const Launch& launch, size_t b_bytes) const;
  // Waits for spinning threads to sleep, if this kernel or the last one has threads of its own.
  void switch_to(const Kernel& kernel);

  const Device& device_;
  const Problem problem_;
  const bool cold_;
  const std::optional<Launch> callers_;
  Verifier verifier_;
  std::vector<std::byte> saved_c_;
  std::shared_ptr<PackedConstant> stages_constant_;  // Held, so that it is not packed again for each local size.
  bool foreign_threads_ = false;
};

// Lets the threads of the last library go to sleep, so that they take no core from the next.
void let_threads_sleep();

}  // namespace hone::impl
