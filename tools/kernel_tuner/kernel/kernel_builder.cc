#include "tools/kernel_tuner/kernel/kernel_builder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/stopwatch.h"
#include "plan/custom/dependencies.h"
#include "tools/kernel_tuner/kernel/build_target.h"
#include "tools/kernel_tuner/kernel/judge.h"
#include "tools/kernel_tuner/kernel/sources.h"
#include "tune/measure/sampling.h"

namespace hone::impl {
namespace {

// A kernel's text on a device, with arguments of its own.
class Bench {
 public:
  Bench(const Specification& specification, const KernelSource& kernel, const Options& options)
      : target(kernel.language, options),
        operands(*target.device, specification.arguments),
        folder_(specification.folder),
        kernel_(kernel),
        source_(kernel, specification.space) {}

  Launcher build(const Point& point, std::optional<Paths>& read) const {
    constexpr size_t kLongestMessage = 2000;  // It is stored for each candidate, and the first errors tell the most.
    try {
      return target.toolchain->build({kernel_, point, source_.name(point), source_.unit(point), source_.options(point),
                                      operands.all(), folder_, read});
    } catch (const Error& error) {
      const std::string_view message = trimmed(error.what());
      const auto* failure = dynamic_cast<const CandidateFailure*>(&error);
      throw CandidateFailure(failure != nullptr ? failure->outcome() : Outcome::build_failed,
                             std::string(message.substr(0, kLongestMessage)));
    }
  }

  void run_afresh(const Launcher& launch) {
    operands.reset();
    launch();
    target.device->synchronize();
  }

  HostView view(size_t argument) const { return operands.all()[argument].memory.value().view(); }

  const BuildTarget target;
  Operands operands;

 private:
  const std::filesystem::path& folder_;
  const KernelSource& kernel_;
  const SourceText source_;
};

// What candidates are judged by.
struct Wanted {
  std::vector<Bytes> outputs;           // One for each expectation.
  std::optional<Paths> read = Paths();  // By the build of the reference.
};

// Replaces what is wanted of those outputs that have no fill.
void consult(const Reference& reference, const Specification& specification, const Options& options,
             WatchedFiles& files, Wanted& wanted) {
  Bench bench(specification, reference.kernel, options);
  const Launcher launch = bench.build(reference.point, wanted.read);
  if (wanted.read && files.list(*wanted.read).empty()) wanted.read.reset();
  bench.run_afresh(launch);
  for (const std::string& fault : {bench.operands.find_overrun(), bench.operands.find_changed_input()}) {
    if (!fault.empty()) fail(Status::device_error, "{}", fault);
  }
  for (size_t i = 0; i < wanted.outputs.size(); ++i) {
    const Expectation& expectation = specification.expectations[i];
    if (expectation.fill) continue;
    const Argument& argument = specification.arguments[expectation.argument];
    const HostView left = bench.view(expectation.argument);
    if (!holds_a_result(argument, left.data()))
      fail(Status::device_error, "it left no number in {}{}", argument.name,
           argument.access == Argument::write_only ? ", which starts poisoned as it is WriteOnly" : "");
    wanted.outputs[i].assign(left.data(), left.data() + argument.bytes());
  }
}

Wanted wanted_of(const Specification& specification, const Options& options, WatchedFiles& files) {
  Wanted wanted;
  for (const Expectation& each : specification.expectations)
    wanted.outputs.push_back(each.fill ? contents_of(*each.fill, specification.arguments[each.argument]) : Bytes());
  if (const auto& reference = specification.reference)
    at_place(reference->description, [&] { consult(*reference, specification, options, files, wanted); });
  return wanted;
}

// Refuses data on which a kernel that does nothing, or that loses terms of a sum, would pass.
void require_a_check_that_can_fail(const Specification& specification, const Wanted& wanted, const Operands& operands) {
  const auto all_zero = [](const Argument& argument, const Bytes& bytes) {
    for (size_t i = 0; i < argument.count * argument.type.parts; ++i) {
      if (argument.type.load(bytes.data(), i) != 0) return false;
    }
    return true;
  };
  std::vector<std::string_view> zeros;
  for (const auto& [argument, start, memory] : operands.all()) {
    if (!start.empty() && all_zero(argument, start)) zeros.push_back(argument.name);
  }
  for (size_t i = 0; i < wanted.outputs.size(); ++i) {
    const auto& [argument, start, memory] = operands.all()[specification.expectations[i].argument];
    if (wanted.outputs[i] != start && (zeros.empty() || !all_zero(argument, wanted.outputs[i]))) return;
  }
  if (wanted.outputs.empty()) return;
  invalid("{}.Arguments: the check could not fail, as every output is expected to {}", specification.kernel.place,
          zeros.empty() ? "stay as it starts"
                        : fmt::format("be zero or to stay as it starts; these start as zero, and may need "
                                      "\"FillType\": \"Random\" or a FillValue: {}",
                                      fmt::join(zeros, ", ")));
}

class KernelBuilder final : public Builder {
 public:
  KernelBuilder(Specification specification, const Options& options)
      : specification_(std::move(specification)),
        files_(specification_.folder),
        wanted_(wanted_of(specification_, options, files_)),
        bench_(specification_, specification_.kernel, options) {
    require_a_check_that_can_fail(specification_, wanted_, bench_.operands);
  }

  std::unique_ptr<Runner> build(const std::string& tag) override {
    std::optional<Paths> ignored;
    return build(tag, ignored);
  }

  Entry try_build(const std::string& tag) override {
    Entry entry{{.tag = tag}};
    std::optional<Paths> read;
    const Stopwatch watch;
    attempt(entry.result, Outcome::build_failed, [&] { entry.runner = build(tag, read); });
    entry.result.build_seconds = watch.seconds();
    if (read && wanted_.read) {
      read->insert(wanted_.read->begin(), wanted_.read->end());
      entry.result.version = files_.list(*read);
    }
    return entry;
  }

  bool healthy() override {
    Measurement ignored;
    return !overrun_ && attempt(ignored, Outcome::run_failed, [&] { bench_.target.device->synchronize(); });
  }

 private:
  class Configuration final : public Runner {
   public:
    Configuration(KernelBuilder& builder, Launcher launch) : builder_(builder), launch_(std::move(launch)) {}
    Verdict check() override { return builder_.check(launch_); }
    double sample() override { return builder_.sample(launch_); }

   private:
    KernelBuilder& builder_;
    const Launcher launch_;
  };

  std::unique_ptr<Runner> build(const std::string& tag, std::optional<Paths>& read) {
    const std::optional<Point> point = specification_.space.find(tag);
    if (!point) invalid("'{}' is no configuration of this kernel", printable(tag));
    return std::make_unique<Configuration>(*this, bench_.build(*point, read));
  }

  Verdict check(const Launcher& launch) {
    inputs_sound_ = false;
    bench_.run_afresh(launch);
    // It may have gone on beyond the guard zone, into what later candidates would be judged by.
    const std::string overrun = bench_.operands.find_overrun();
    if ((overrun_ = !overrun.empty())) throw CandidateFailure(Outcome::wrong, overrun);
    Verdict worst{bench_.operands.find_changed_input()};
    inputs_sound_ = worst.right();
    for (size_t i = 0; i < wanted_.outputs.size() && worst.right(); ++i) {
      const Expectation& each = specification_.expectations[i];
      const Verdict verdict = judge(specification_.arguments[each.argument], bench_.view(each.argument).data(),
                                    wanted_.outputs[i].data(), each.tolerance);
      worst = {verdict.fault, std::max(worst.error, verdict.error)};
    }
    return worst;
  }

  // A short kernel runs several times, as its first run finds the caches as another candidate left them.
  double sample(const Launcher& launch) {
    constexpr double kShortestSample = 1e-3;
    constexpr size_t kMostRuns = 15;
    if (!std::exchange(inputs_sound_, false)) bench_.operands.reset();
    std::vector<double> runs;
    for (const Stopwatch watch; runs.empty() || (runs.size() < kMostRuns && watch.seconds() < kShortestSample);) {
      bench_.operands.restore();
      runs.push_back(bench_.target.device->time(launch));
    }
    inputs_sound_ = true;
    return std::max(quantile(runs, 0.5), 1e-9);
  }

  const Specification specification_;
  WatchedFiles files_;
  const Wanted wanted_;
  Bench bench_;
  bool inputs_sound_ = false, overrun_ = false;
};

}  // namespace

std::unique_ptr<Builder> kernel_builder(Specification specification, const Options& options) {
  return std::make_unique<KernelBuilder>(std::move(specification), options);
}

}  // namespace hone::impl
