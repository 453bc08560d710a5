// A specification's file, and the builder that serves it, in this process or in a worker.
#pragma once

#include <memory>
#include <string>

#include "plan/custom/space_tuner.h"
#include "plan/options.h"
#include "tools/kernel_tuner/kernel/specification.h"
#include "tune/worker/worker.h"

namespace hone::impl {

constexpr std::string_view kKernelJob = "kernel";

// "-" is standard input.
std::string read_specification(const std::string& path);

// Its errors start with the file's name.
class KernelJob {
 public:
  // The paths in `text` start in the folder of `path`. `baseline` is as read_t1() takes it.
  KernelJob(const std::string& path, std::string text, std::string baseline);

  const Specification& specification() const { return specification_; }
  // What the outputs are compared with, or that nothing is.
  std::string check() const;
  // Also tells `tuning` the device, the key of the results, and the baseline. An empty `device` leaves the choice open.
  // The arguments are filled, and the reference is run, when the first candidate is built. The job must outlive that.
  std::unique_ptr<Builder> open(Options options, SpaceTuning& tuning) const;

 private:
  std::unique_ptr<Builder> start(const Options& options, const std::string& digest, int threads) const;

  const std::string name_, text_, baseline_;
  const Specification specification_;
};

// For a worker.
std::unique_ptr<Builder> open_kernel_job(const Job& job);

}  // namespace hone::impl
