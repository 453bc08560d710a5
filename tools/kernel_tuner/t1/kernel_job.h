// A specification's file, and the builder that serves it, in this process or in a worker.
//
// A stored result is measured again after a change to what it depends on:
// - All results depend on the device, the compiler and its search paths, KernelSpecification, the baseline, the data
//   files, the kernel's file, and the files that the reference's build read.
// - Each result also depends on the files that its own build read: headers, C++ modules, objects, libraries, and files
//   that an option names. They are compared by their contents, and a new header that would hide one of them counts as a
//   change. kernel/system_compiler.h says how they are found.
// The lists of values are not a part of the key, so a new value of a knob costs only the new configurations. A result
// is not stored if its build leaves no full list of files, as when it lacks a file, fails to link, crashes or times
// out. Nor is it stored if one of the files changes during the search.
//
// Each new worker runs the reference again, and the tuning fails if the reference does. The reference may take as long
// as a build. For it and for a candidate's checked run, the limit grows with the size of the arguments.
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
