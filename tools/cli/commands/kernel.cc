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
#include "tools/kernel_tuner/t1/t1.h"
#include "tools/kernel_tuner/t1/t4.h"

namespace hone::impl::cli {
namespace {

namespace fs = std::filesystem;

Subject subject_of_specification(const Arguments& arguments, const std::string& text, const std::string& size) {
  const std::string& path = arguments.inputs.front();
  const auto resized = [&] { return with_problem_size(text, size); };
  const auto job = std::make_shared<KernelJob>(path, size.empty() ? text : at_place(shown_path(path), resized),
                                               arguments.kernel.baseline);
  const Specification& specification = job->specification();
  for (const std::string& warning : specification.warnings) warn(warning);
  std::vector<fs::path> files = specification.data_files();
  files.insert(files.end(), {path, specification.kernel.file});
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
          [job](const Options& options, SpaceTuning& tuning) { return job->open(options, tuning); },
          size};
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
  tuning.effort = options.mode == Mode::retune ? Effort::retune : Effort::tune;
  tuning.interrupted = interrupted;
  return tuning;
}

std::vector<Measurement> results_to_start_from(const std::string& path, const Space& space) {
  const Recording recording = read_recording(path);
  std::vector<Measurement> results;
  results.reserve(recording.results.size());
  for (const auto& [point, result] : recording.results)
    results.push_back({.tag = recording.space.tag(point), .outcome = result.outcome, .seconds = result.seconds});
  if (std::ranges::none_of(results, [&](const Measurement& each) { return each.ok() && space.find(each.tag); }))
    invalid("--start-from: no configuration that works in {} is one of this space", printable(path, 400));
  return results;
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

// One for each size. Counting a space can take long, and so can standard input.
std::vector<std::shared_ptr<const Subject>> read_subjects(const Arguments& arguments, Deadline& deadline) {
  const auto subjects = std::make_shared<std::vector<std::shared_ptr<const Subject>>>();
  const bool read = deadline.run([subjects, arguments] {
    const KernelFlags& flags = arguments.kernel;
    const std::string text = flags.replay ? "" : read_specification(arguments.inputs.front());
    for (const std::string& size : flags.sizes.empty() ? std::vector<std::string>(1) : flags.sizes) {
      Subject subject = flags.replay ? subject_of_recording(arguments.inputs.front())
                                     : subject_of_specification(arguments, text, size);
      if (!flags.start_from.empty()) subject.files.emplace_back(flags.start_from);
      subjects->push_back(std::make_shared<const Subject>(std::move(subject)));
    }
  });
  if (!read)
    fail(Status::no_plan, "{}", interrupted() ? "interrupted" : "the budget ended while the space was being read");
  return *subjects;
}

// The files of one search. Where there are several sizes, each name has the size before its ending.
class Outputs {
 public:
  Outputs(const Arguments& arguments, const Subject& subject)
      : subject_(subject),
        arguments_(for_subject(arguments, subject)),
        report_(arguments_, {{"--output", arguments_.kernel.output}, {"--header", arguments_.kernel.header}}) {}

  bool takes_standard_output() const { return report_.takes_standard_output(); }

  // A search that was ended before its first result must not replace the files of an earlier one.
  void write(const Findings& findings) const {
    const KernelFlags& flags = arguments_.kernel;
    if (findings.results.empty()) return;
    if (report_.wanted()) report_.write(describe_search(arguments_, subject_, findings));
    if (!flags.output.empty()) {
      write_file(flags.output, write_t4(subject_.space, findings.results,
                                        {subject_.wishes.time_unit, findings.device, subject_.check}));
    }
    if (findings.best() != nullptr && !flags.header.empty()) write_file(flags.header, header_of(subject_, findings));
  }

 private:
  static Arguments for_subject(Arguments arguments, const Subject& subject) {
    KernelFlags& flags = arguments.kernel;
    if (flags.output.empty()) flags.output = subject.wishes.output_file;
    if (flags.sizes.size() > 1) {
      if (arguments.csv == "-") invalid("--csv: with several sizes, it needs a file");
      const auto mark = [&](std::string& path) {
        const std::string ending = fs::path(path).extension();
        if (!path.empty()) path.insert(path.size() - ending.size(), '-' + subject.size);
      };
      mark(flags.output), mark(flags.header);
      if (arguments.report && arguments.report != "-") mark(*arguments.report);
      if (arguments.csv) mark(*arguments.csv);
      flags.sizes = {subject.size};
    }
    for (const std::string& path : {flags.output, flags.header}) require_output(path, subject);
    return arguments;
  }

  const Subject& subject_;
  const Arguments arguments_;
  const ReportOutput report_;
};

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
  const std::vector<std::shared_ptr<const Subject>> subjects = read_subjects(arguments, deadline);
  const Subject& first = *subjects.front();
  SpaceTuning tuning = tuning_for(first.wishes, flags, options);
  if (flags.dry_run) {
    print_space(first, arguments.json);
    return kDone;
  }
  if (!flags.start_from.empty()) tuning.relative = results_to_start_from(flags.start_from, first.space);
  deadline.set_budget(options.budget.value_or(first.wishes.budget));
  std::vector<Outputs> outputs;
  outputs.reserve(subjects.size());
  for (const auto& subject : subjects) outputs.emplace_back(arguments, *subject);

  std::vector<Findings> found;
  for (const auto& subject : subjects) {
    if (!found.empty() && (interrupted() || deadline.missed())) break;
    // The budget counts from the start, so what one size leaves goes to the next.
    SpaceTuning share = tuning;
    share.budget *= double(found.size() + 1) / double(subjects.size());
    found.push_back(search(subject, std::move(share), options, deadline));
  }
  if (!outputs.front().takes_standard_output()) {
    print_findings(subjects, found, arguments.json);
  } else if (!first.checked) {
    warn(first.check);
  }
  for (size_t i = 0; i < found.size(); ++i) outputs[i].write(found[i]);
  for (size_t i = 0; i < subjects.size() && !interrupted(); ++i) {
    if (i < found.size() && found[i].best() != nullptr) continue;
    fail(Status::no_plan, "{}{}",
         deadline.missed() ? "the budget ended before any candidate had worked" : "no candidate worked",
         subjects.size() > 1 ? " at the size " + subjects[i]->size : "");
  }
  return kDone;
}

}  // namespace hone::impl::cli
