// The runner for convolutions and matrix products: it checks against the reference, and times as deployed.
#pragma once

#include <optional>

#include "measure/measurer.h"
#include "verify/verifier.h"

namespace hone::impl {

class KernelRunner final : public Runner {
 public:
  // With `cold`, B is out of the caches when a sample starts. With `callers`, kernels are timed on those tensors, a
  // constant B aside; they are still checked on private ones. A C that shares D's memory is restored.
  KernelRunner(const Device& device, const Problem& problem, Cache* hashes, bool cold, const Launch* callers = nullptr);

  Verdict check(const Built& built) override;
  std::function<double()> sampler(const Built& built) override;

 private:
  double time(const Kernel& kernel, const Launch& launch, size_t b_bytes, double previous);
  void give_way_to(const Kernel& kernel);

  const Device& device_;
  const Problem problem_;
  const bool cold_;
  const std::optional<Launch> callers_;
  Verifier verifier_;
  std::vector<std::byte> saved_c_;
  bool foreign_threads_ = false;
};

// Lets the threads of the last library go to sleep, so that they take no core from the next.
void let_threads_sleep();

}  // namespace hone::impl
