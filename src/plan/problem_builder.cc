#include "plan/problem_builder.h"

#include "base/fail.h"
#include "base/host.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "plan/stages.h"
#include "plan/variant.h"
#include "tune/measure/kernel_runner.h"

namespace hone::impl {
namespace {

class LocalBuilder : public Builder {
 public:
  LocalBuilder(Context& context, const Problem& problem, const Options& options, const Catalogue& catalogue,
               const Launch* callers)
      : device_(*context.device),
        catalogue_(catalogue),
        stages_(context, options),
        kernel_runner_(device_, problem, &context.store, options.cold_for(problem), callers) {
    // The first check would do this under the device lock. On the CPU it belongs there, as it disturbs timings.
    for (size_t engine = 0; device_.is_accelerator() && engine < catalogue.engine_count(); ++engine)
      kernel_runner_.prepare_for(catalogue.info(engine));
  }

  std::unique_ptr<Runner> build(const std::string& text) override {
    Variant variant = Variant::parse(text);
    const auto candidate = catalogue_.find(variant.tag);
    if (!candidate) fail(Status::internal_error, "the worker knows no such candidate");
    const Built built = catalogue_.build(*candidate);
    return std::make_unique<LocalRunner>(
        *this, variant.sizes.empty() ? stages_.with_stored_sizes(built) : resized(built, variant.sizes), variant);
  }

  // A fault in a kernel leaves a CUDA context failing every call.
  bool healthy() override {
    Measurement ignored;
    return attempt(ignored, Outcome::run_failed, [&] { device_.synchronize(); });
  }

 private:
  class LocalRunner final : public Runner {
   public:
    LocalRunner(LocalBuilder& builder, Built built, Variant variant)
        : builder_(builder), built_(std::move(built)), variant_(std::move(variant)) {
      notes = built_.notes;
      workspace = built_.kernel->workspace_size();
    }

    Verdict check() override {
      // A stage reads what a whole run has left in the workspace.
      const bool primed = std::exchange(builder_.last_run_, variant_.tag) == variant_.tag;
      if (!variant_.stage) return builder_.kernel_runner_.check(built_);
      sampler_ =
          builder_.kernel_runner_.stage_sampler(built_, *variant_.stage, variant_.sizes.at(*variant_.stage), !primed);
      return {};
    }

    double sample() override {
      builder_.last_run_ = variant_.tag;
      if (!sampler_) sampler_ = builder_.kernel_runner_.sampler(built_);
      return sampler_();
    }

   private:
    LocalBuilder& builder_;
    const Built built_;
    const Variant variant_;
    std::function<double()> sampler_;
  };

  const Device& device_;
  const Catalogue& catalogue_;
  const StageTuner stages_;
  KernelRunner kernel_runner_;
  std::string last_run_;
};

enum Argument { context_text, fingerprint, problem_text, options_text };

// What a worker rebuilds from a job's text.
struct Setting {
  explicit Setting(const Job& job)
      : context(context_for(job)),
        problem(parse_problem(job.arguments.at(problem_text))),
        options(plan_options(context.options, job.arguments.at(options_text))),
        catalogue(permitted_engines(*context.device, options), problem, options.cold_for(problem)) {}

  // A worker serves one tuner's context for life.
  static Context& context_for(const Job& job) {
    static Context context(job.arguments.at(context_text));
    if (context.device->fingerprint() != job.arguments.at(fingerprint)) {
      invalid("isolate=1: a worker finds '{}' as device={}, and not '{}'", context.device->fingerprint(),
              context.options.device, job.arguments.at(fingerprint));
    }
    return context;
  }

  Context& context;
  const Problem problem;
  const Options options;
  const Catalogue catalogue;
};

class WorkersBuilder final : Setting, public LocalBuilder {
 public:
  explicit WorkersBuilder(const Job& job) : Setting(job), LocalBuilder(context, problem, options, catalogue, nullptr) {}

  void hand_over(const std::string& tag) override {
    if (!context.store.path().empty()) catalogue.build(catalogue.find(tag).value()).kernel->prepare();
  }
};

Job job_for(const Context& context, const Problem& problem, const Options& options, const Catalogue& catalogue) {
  const Device& device = *context.device;
  std::string of_context = fmt::format("device={} db={}", as_word(context.options.device),
                                       as_word(context.store.path().empty() ? "none" : context.store.path()));
  if (const Store* base = context.store.base()) of_context += " base_db=" + as_word(base->path());
  if (device.threads() > 0) of_context += fmt::format(" threads={}", device.threads());
  for (const auto& [key, path] : {std::pair("opencl_library", context.options.opencl_library),
                                  std::pair("cuda_libraries", context.options.cuda_libraries)}) {
    if (!path.empty()) of_context += fmt::format(" {}={}", key, as_word(path));
  }
  std::vector<std::string> engines;
  for (size_t engine = 0; engine < catalogue.engine_count(); ++engine) {
    const std::string& name = engines.emplace_back(catalogue.info(engine).name);
    if (context.added_engines.has(name))
      invalid("isolate=1: the engine '{}' exists only in this process; leave it out, or set isolate=0", name);
  }
  return {std::string(kProblemJob),
          {of_context, device.fingerprint(), canonical_text(problem),
           fmt::format("engines={} cache={}", fmt::join(engines, ","), options.cache_for(problem))}};
}

}  // namespace

std::unique_ptr<Builder> problem_builder(Context& context, const Problem& problem, const Options& options,
                                         const Catalogue& catalogue, const Launch* callers) {
  if (!options.isolates(context.device->is_accelerator()))
    return std::make_unique<LocalBuilder>(context, problem, options, catalogue, callers);
  if (callers != nullptr) invalid("isolate=1: a worker cannot time on the caller's tensors");
  // A check is several runs, and the first also waits for the reference, which is plain code.
  constexpr double kRunsInCheck = 4, kSlowestReference = 1e8;
  const TimeLimits limits{.run = options.timeout,
                          .reference = kRunsInCheck * options.timeout + problem.flops() / kSlowestReference};
  return isolated_builder(job_for(context, problem, options, catalogue), limits, usable_cpus(), &context.idle_worker);
}

std::unique_ptr<Builder> open_problem_job(const Job& job) { return std::make_unique<WorkersBuilder>(job); }

}  // namespace hone::impl
