#include "tune/measure/kernel_runner.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "tune/measure/cache_state.h"

namespace hone::impl {

void let_threads_sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(12)); }

KernelRunner::KernelRunner(const Device& device, const Problem& problem, Cache* hashes, bool cold,
                           const Launch* callers)
    : device_(device),
      problem_(problem),
      cold_(cold),
      callers_(callers != nullptr ? std::optional(*callers) : std::nullopt),
      verifier_(device, problem, hashes) {
  if (!callers_ || !uses(problem, uid::c) ||
      device.locate(callers_->tensors[uid::c]) != device.locate(callers_->tensors[uid::d]))
    return;
  saved_c_.resize(tensor_of(problem, uid::c).bytes());
  device.download(saved_c_.data(), callers_->tensors[uid::c], saved_c_.size());
}

void KernelRunner::switch_to(const Kernel& kernel) {
  if (std::exchange(foreign_threads_, kernel.has_own_threads()) || foreign_threads_) let_threads_sleep();
}

Verdict KernelRunner::check(const Built& built) {
  switch_to(*built.kernel);
  return verifier_.check(*built.kernel, *built.engine, built.notes);
}

std::function<double()> KernelRunner::sampler(const Built& built) {
  const std::shared_ptr<PackedConstant> constant = verifier_.constant_for(*built.kernel);
  return [this, kernel = built.kernel, constant, previous = 0.0]() mutable {
    Launch launch = verifier_.launch(*kernel, constant.get());
    for (const TensorEntry& entry : tensors_of(problem_)) {
      if (callers_ && entry.role != Role::constant) launch.tensors[entry.uid] = callers_->tensors[entry.uid];
    }
    return previous =
               time(*kernel, launch, constant ? constant->bytes() : tensor_of(problem_, uid::b).bytes(), previous);
  };
}

std::function<double()> KernelRunner::stage_sampler(const Built& built, size_t stage, const WorkSize& local,
                                                    bool prime) {
  stages_constant_ = verifier_.constant_for(*built.kernel);
  if (prime) built.kernel->run(verifier_.launch(*built.kernel, stages_constant_.get()));
  return [this, stage, local, kernel = built.kernel, constant = stages_constant_] {
    const Launch launch = verifier_.launch(*kernel, constant.get());
    return device_.time([&] { dynamic_cast<const StagedKernel&>(*kernel).run_stage(stage, local, launch); });
  };
}

void KernelRunner::make_cold(const Launch& launch, size_t b_bytes) const {
  MemoryRegion input;
  std::vector<MemoryRegion> others;
  for (const TensorEntry& entry : tensors_of(problem_)) {
    const size_t bytes = entry.uid == uid::b ? b_bytes : size_t(entry.tensor.bytes());
    (entry.uid == uid::a ? input : others.emplace_back()) = {launch.tensors[entry.uid], bytes};
  }
  arrange_caches(device_, input, callers_ ? InputAccess::prefetch : InputAccess::rewrite, others);
}

double KernelRunner::time(const Kernel& kernel, const Launch& launch, size_t b_bytes, double previous) {
  // A long run brings its own data into the caches, and the clock resolves it.
  constexpr double kLongRun = 10e-3, kLongColdRun = 0.3e-3, kShortestSample = 50e-6;
  const auto restore_c = [&] {
    if (!saved_c_.empty()) device_.upload(launch.tensors[uid::c], saved_c_.data(), saved_c_.size());
  };
  const auto run = [&](int64_t times) {
    double seconds = 0;
    try {
      seconds = device_.time([&] {
        for (int64_t i = 0; i < times; ++i) kernel.run(launch);
      });
    } catch (...) {
      restore_c();
      throw;
    }
    restore_c();
    return seconds / double(times);
  };
  switch_to(kernel);
  if (!kernel.has_own_threads()) device_.warm_up();
  if (previous < (cold_ && !kernel.has_own_threads() ? kLongColdRun : kLongRun)) {
    if (previous = run(1); previous > 5 * kLongRun) return previous;
  }
  if (!cold_) return run(saved_c_.empty() ? 1 + int64_t(kShortestSample / std::max(previous, 1e-7)) : 1);
  make_cold(launch, b_bytes);
  if (kernel.has_own_threads()) {
    let_threads_sleep();
    kernel.wake_threads();
  }
  return run(1);
}

}  // namespace hone::impl
