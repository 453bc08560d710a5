#include "tools/kernel_tuner/t1/kernel_job.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/fail.h"
#include "base/files.h"
#include "tools/kernel_tuner/kernel/build_target.h"
#include "tools/kernel_tuner/kernel/kernel_builder.h"
#include "tools/kernel_tuner/kernel/sources.h"
#include "tools/kernel_tuner/t1/t1.h"

namespace hone::impl {
namespace {

constexpr size_t kMostSpecificationBytes = 8 << 20;  // As a tree, it takes some twenty times as much.

// The order of a Job's arguments.
enum { kText, kFolder, kBaseline, kDigest, kDevice, kOpenclLibrary, kCudaLibraries };

std::filesystem::path folder_of(const std::string& path) { return std::filesystem::absolute(path).parent_path(); }

// Filling and comparing large arguments must not count against the kernel.
double seconds_to_check(const Specification& specification) {
  constexpr double kValuesInASecond = 5e6;
  double values = 0;
  for (const Argument& argument : specification.arguments) values += double(argument.count * argument.type.parts);
  return std::floor(values / kValuesInASecond);
}

// Results that the store has need no reference, which may be slow.
class LazyBuilder final : public Builder {
 public:
  explicit LazyBuilder(std::function<std::unique_ptr<Builder>()> open) : open_(std::move(open)) {}

  std::unique_ptr<Runner> build(const std::string& tag) override { return opened().build(tag); }
  std::vector<Entry> build_all(std::span<const std::string> tags, int threads) override {
    return opened().build_all(tags, threads);
  }

 private:
  Builder& opened() {
    if (!inner_) inner_ = open_();
    return *inner_;
  }

  const std::function<std::unique_ptr<Builder>()> open_;
  std::unique_ptr<Builder> inner_;
};

}  // namespace

std::string read_specification(const std::string& path) {
  return read_text_file(open_file(path), path, kMostSpecificationBytes);
}

KernelJob::KernelJob(const std::string& path, std::string text, std::string baseline)
    : name_(shown_path(path)),
      text_(std::move(text)),
      baseline_(std::move(baseline)),
      specification_(at_place(name_, [&] { return read_t1(text_, folder_of(path), baseline_); })) {}

std::string KernelJob::check() const {
  const Specification& s = specification_;
  if (s.expectations.empty() && s.may_go_unchecked) return "nothing was checked, as the baseline is none";
  if (s.expectations.empty()) return "nothing can be checked, as the kernel may write none of its arguments";
  std::vector<std::string> parts;
  for (size_t i = 0; i < s.arguments.size(); ++i) {
    const auto found = std::ranges::find(s.expectations, i, &Expectation::argument);
    if (found != s.expectations.end()) {
      parts.push_back(fmt::format("{} is checked against {}", s.arguments[i].name,
                                  found->fill ? "its reference argument" : s.reference.value().description));
    } else if (s.arguments[i].access != Argument::read_only) {
      parts.push_back(s.arguments[i].name + " is not checked");
    }
  }
  if (s.reference && s.reference->assumed) parts.back() += ", as no reference is named";
  for (const Argument& argument : s.arguments) {
    if (argument.fill.assumed) parts.push_back(argument.name + " has no fill, and starts with random numbers");
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

std::unique_ptr<Builder> KernelJob::open(Options options, SpaceTuning& tuning) const {
  return at_place(name_, [&] {
    const std::string digest = digest_of(specification_);
    if (specification_.expectations.empty() && !specification_.may_go_unchecked)
      invalid("{}.Arguments: {}; --baseline none tunes it unchecked", specification_.kernel.place, check());
    tuning.locked_device = options.device = device_for(specification_, options);
    const BuildTarget target(specification_.kernel.language, options);
    require_room(*target.device, specification_.arguments);
    tuning.device = target.device->fingerprint();
    tuning.kernel = digest + ' ' + target.toolchain->version();
    tuning.family = family_of(specification_.kernel);
    for (const Argument& argument : specification_.arguments) tuning.size += fmt::format("{} ", argument.count);
    tuning.folder = specification_.folder;
    // A specification that names its own folder goes on reading from there when it is copied.
    if (specification_.essence.find(specification_.folder) != std::string::npos) tuning.kernel += specification_.folder;
    if (specification_.baseline) tuning.first = {*specification_.baseline};
    return std::make_unique<LazyBuilder>([this, options, digest, threads = tuning.threads] {
      return at_place(name_, [&] { return start(options, digest, threads); });
    });
  });
}

std::unique_ptr<Builder> KernelJob::start(const Options& options, const std::string& digest, int threads) const {
  try {
    if (!options.isolates(!runs_on_host(specification_.kernel.language)))
      return kernel_builder(specification_, options);
    const Job job{std::string(kKernelJob),
                  {text_, specification_.folder, baseline_, digest, options.device, options.opencl_library,
                   options.cuda_libraries}};
    return isolated_builder(job, {.run = options.timeout, .reference = seconds_to_check(specification_)}, threads);
  } catch (const Error& error) {
    const std::optional<Reference>& reference = specification_.reference;
    if (!reference || error.code() != Status::device_error) throw;
    // A worker that dies cannot say why, but the reference is all that it has run so far.
    const bool named = std::string_view(error.what()).starts_with(reference->description);
    fail(error.code(), "{}{}{}", named ? "" : reference->description + ": ", error.what(),
         reference->assumed ? "\nThe others are checked against it; --baseline names one that works." : "");
  }
}

std::unique_ptr<Builder> open_kernel_job(const Job& job) {
  const std::vector<std::string>& given = job.arguments;
  Specification specification = read_t1(given.at(kText), given.at(kFolder), given.at(kBaseline));
  if (digest_of(specification) != given.at(kDigest))
    invalid("the kernel's files were changed while it was being tuned");
  Options options;
  options.device = given.at(kDevice);
  options.opencl_library = given.at(kOpenclLibrary);
  options.cuda_libraries = given.at(kCudaLibraries);
  return kernel_builder(std::move(specification), options);
}

}  // namespace hone::impl
