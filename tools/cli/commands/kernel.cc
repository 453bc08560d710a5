#include "tools/cli/kernel.h"

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/log.h"
#include "tools/cli/deadline.h"
#include "tools/cli/report/kernel_search.h"
#include "tools/cli/report/output.h"
#include "tools/kernel_tuner/kernel/sources.h"
#include "tools/kernel_tuner/t1/kernel_job.h"
#include "tools/kernel_tuner/t1/recording.h"
#include "tools/kernel_tuner/t1/t4.h"

namespace hone::impl::cli {
namespace {

namespace fs = std::filesystem;

Subject subject_of_specification(const Arguments& arguments) {
  const auto job = std::make_shared<KernelJob>(arguments.inputs.front(), arguments.kernel.baseline);
  const Specification& specification = job->specification();
  for (const std::string& warning : specification.warnings) warn(warning);
  std::vector<fs::path> files = specification.data_files();
  files.insert(files.end(), {arguments.inputs.front(), specification.kernel.file});
  if (specification.reference) files.push_back(specification.reference->kernel.file);
  const auto macros = [job](const Point& point) {
    return SourceText(job->specification().kernel, job->specification().space).header(point);
  };
  return {specification.kernel.name,
          files,
          specification.space,
          specification.wishes,
          !specification.expectations.empty(),
          job->check(),
          macros,
          [job](const Options& options, SpaceTuning& tuning) { return job->open(options, tuning); }};
}

Subject subject_of_recording(const std::string& path) {
  const auto recording = std::make_shared<const Recording>(read_recording(path));
  const auto open = [recording](const Options& options, SpaceTuning& tuning) {
    tuning.store = nullptr;
    tuning.locked_device = "";
    tuning.device = recording->device.empty() ? "the recorded device" : recording->device;
    tuning.sampling = Sampling::once;
    tuning.threads = options.threads.value_or(1);  // So that the search is the same on every machine.
    if (!tuning.exploration && tuning.max_evaluations == 0 && tuning.budget == 0)
      tuning.exploration = Exploration::exhaustive;
    return replaying_builder(recording);
  };
  return {recording->kernel.empty() ? printable(fs::path(path).filename().string()) : recording->kernel,
          {path},
          recording->space,
          {},
          false,
          "nothing was run or checked: the results are those recorded",
          [recording](const Point& point) { return macros_of(recording->space, point); },
          open};
}

// A flag overrides the corresponding setting of the specification.
SpaceTuning tuning_for(const Wishes& wishes, const KernelFlags& flags, const Options& options) {
  SpaceTuning tuning;
  tuning.exploration = flags.strategy
                           ? static_cast<Exploration>(Word{"strategy", *flags.strategy}.choice(kExplorationNames))
                           : wishes.exploration;
  tuning.max_evaluations = flags.max_evaluations ? Word{"max-evaluations", *flags.max_evaluations}.integer(1, INT64_MAX)
                                                 : wishes.max_evaluations;
  tuning.budget = wishes.budget;
  apply_options(options, tuning);
  tuning.seed = Word{"seed", flags.seed}.integer(0, INT64_MAX);
  if (options.mode == Mode::frozen || options.mode == Mode::heuristic)
    invalid("--mode {}: a kernel is always measured, so only tune and retune apply",
            kModeNames.at(size_t(options.mode)));
  tuning.afresh = options.mode == Mode::retune;
  tuning.interrupted = interrupted;
  return tuning;
}

// A bad path is reported before the search, and not after it.
void require_output(const std::string& path, const Subject& subject) {
  if (path.empty()) return;
  std::error_code ignored;
  require_writable(path);
  for (const fs::path& input : subject.files) {
    if (fs::equivalent(path, input, ignored)) invalid("{} is an input, and would be overwritten", printable(path, 400));
  }
}

// Listing a space can take long, and so can standard input.
std::shared_ptr<const Subject> read_subject(const Arguments& arguments, Deadline& deadline) {
  const auto subject = std::make_shared<std::optional<Subject>>();
  const bool read = deadline.run([subject, arguments] {
    subject->emplace(arguments.kernel.replay ? subject_of_recording(arguments.inputs.front())
                                             : subject_of_specification(arguments));
  });
  if (!read)
    fail(Status::no_plan, "{}", interrupted() ? "interrupted" : "the budget ended while the space was being read");
  return {subject, &subject->value()};
}

}  // namespace

bool kernel_takes(const OptionKey& key) {
  constexpr auto kOthers = std::to_array<std::string_view>({"mode", "budget", "sampling", "isolate", "timeout"});
  return key.of_context || std::ranges::count(kOthers, key.name) > 0;
}

int kernel(const Arguments& arguments) {
  const KernelFlags& flags = arguments.kernel;
  if (arguments.inputs.empty()) invalid("SPEC or --replay FILE is required");
  const Options options = context_options(arguments.options + (flags.replay ? " db=none" : ""));
  catch_interrupts();
  Deadline deadline;
  if (!flags.dry_run) deadline.set_budget(options.budget.value_or(0));
  const std::shared_ptr<const Subject> shared = read_subject(arguments, deadline);
  const Subject& subject = *shared;
  const SpaceTuning tuning = tuning_for(subject.wishes, flags, options);
  deadline.set_budget(options.budget.value_or(subject.wishes.budget));
  if (flags.dry_run) {
    print_space(subject, arguments.json);
    return kDone;
  }
  const std::string output = flags.output.empty() ? subject.wishes.output_file : flags.output;
  for (const std::string& path : {output, flags.header}) require_output(path, subject);
  const ReportOutput report(arguments, {{"--output", output}, {"--header", flags.header}});

  const Findings findings = search(shared, tuning, options, deadline);
  if (!report.takes_standard_output()) {
    print_findings(subject, findings, arguments.json);
  } else if (!subject.checked) {
    warn(subject.check);
  }
  // A search that was ended before its first result must not replace the files of an earlier one.
  const bool any = !findings.results.empty();
  if (any && report.wanted()) report.write(describe_search(arguments, subject, findings));
  if (any && !output.empty())
    write_file(output,
               write_t4(subject.space, findings.results, {subject.wishes.time_unit, findings.device, subject.check}));
  if (findings.best() == nullptr && !interrupted())
    fail(Status::no_plan, "{}",
         deadline.missed() ? "the budget ended before any candidate had worked" : "no candidate worked");
  if (findings.best() != nullptr && !flags.header.empty()) write_file(flags.header, header_of(subject, findings));
  return kDone;
}

}  // namespace hone::impl::cli
