#include "tools/cli/help.h"

#include <map>
#include <vector>

namespace hone::impl::cli {
namespace {

constexpr std::string_view kInputsHelp = R"(
An INPUT is problem text, a file, or - for standard input. A file may hold problem text, an ONNX model,
a graph's text, CSV, a benchdnn batch, a log of oneDNN, MIOpenDriver or cutlass_profiler commands, or a
CUTLASS listing:
  hone tune 'conv c=64 k=64 in=56x56 filter=3x3 pad=1 act=relu const=b'
  hone bench suites/resnet50.txt --against onednn
  hone run model.onnx --in image=x.npy --out logits=y.npy
A batch, m or the sizes of 'in' may be a range, which one plan then serves:
  hone tune 'gemm m=1..512 n=3072 k=768 const=b'
  hone tune model.onnx --dim tokens=1..512
)";

constexpr std::string_view kExitStatusHelp = R"(
Exit status: 0 done, 1 a check failed or no candidate worked, 2 bad input, 3 problems are left untuned,
130 interrupted.
)";

constexpr std::string_view kSourceHelp = R"(
source is one of:
  tuned      measured by this command
  stored     measured earlier
  neighbour  fitted from another size, or from a similar problem
  borrowed   fitted from a like device
  nearest    a stand-in for a stored tag that cannot be used
  heuristic  the cost model's choice
  tag        asked for with --tag
)";

constexpr std::string_view kStatusHelp = R"(
status is ok, build_failed, run_failed, wrong, crashed, timeout or skipped.
error is the relative L2 error of the check. A time that was not measured is null.
)";

constexpr std::string_view kShortfallHelp = R"(
untuned counts the problems of which the budget let no candidate be timed, and any makes the exit status 3.
unfinished counts those whose search another run would continue. A time that was not measured is null.
--csv has the columns name, problem, count, tag, source, seconds, total_seconds, heuristic_seconds, against,
against_seconds, flops, bytes and reproduce, and with ranges also range and size.
)";

constexpr std::string_view kStepsHelp = R"(
The JSON of a graph or a whole model has input, sizes, description, workspace, live_bytes and
steps: [{name, operations, problem, tag, source, flops}]. A step that is no problem has only the first two.
A named size comes from --dim, or else from the --in files, or else from the upper end of its range.
)";

constexpr std::string_view kTuneHelp = R"(
--json prints problems: [{problem, name, count, tag, seconds, source, flops, error, workspace}], untuned and
unfinished. A range also has sizes: [{size, problem, tag, seconds, source, flops}], one for each measured size.
Its own figures are those of the one size that its field size names.
)";

constexpr std::string_view kFindHelp = R"(
It measures afresh, and stores no result.
--json prints problem and candidates: [{tag, status, seconds, message, error, workspace, notes, build_seconds}].
)";

constexpr std::string_view kRunHelp = R"(
A file for a model or a graph has exactly its tensor's shape. The constants of a graph's text are given too.
A file for a problem has the shape that its layout names, such as N,H,W,C for nhwc, or rows and columns for a
matrix of either order, and may leave out dimensions of 1. A range takes its size from the files.
Elements are converted, and one that an integer or a boolean cannot hold is an error. bf16 is written as
float32, four bits as eight, and a quaternion as a last dimension of 4.
For a problem, --json prints problem, name, count, tag and source, and for a range also range and size.
)";

constexpr std::string_view kBenchHelp = R"(
The pass runs each layer as often as its count says, and a range at each measured size, so give one size to
time a network. A whole model or graph runs for up to two seconds, and its times are medians. Made-up inputs
are random, but integers and booleans are 1. A graph gets a table of layers only with --report, --csv or
--against.
The engine of --against is tuned with a budget of its own, and the same --cache, --isolate and --timeout.
It runs at its best: with math=fast, with fused clamps that lose NaN, and in the layouts that suit it, for
which no reorder is charged. $HONE_OPTIONS reaches it only through those four options.
--json prints device, threads, seconds, share_of_peak, peak_flops, peak_source (loop or layer), untuned,
unfinished and problems: [{problem, name, count, tag, source, flops, seconds, share_of_peak}].
--against adds against_seconds, against_untuned and against_unfinished, and to each problem against_seconds,
against_tag, against_source and against_own_layouts.
graphs has an object for each whole model or graph, with its seconds, its constant_bytes and each step's
seconds. If only a model's layers could be timed, the object has input and error.
)";

constexpr std::string_view kCheckHelp = R"(
It checks the candidates with which a search would open, and of a slow problem only each engine's first.
--search exhaustive checks all within ten times the best estimate. A range is checked at the sizes that tuning
measures. A graph, or a model with --whole, runs on test data at both ends of its ranges, and a model keeps
its own weights.
--json prints checked, failed, skipped and reports: [{place, problem, status, message}], where status is failed
or skipped.
)";

constexpr std::string_view kListHelp = R"(
With --format benchdnn or miopen, a line ends with "# differs in KEY" if it cannot state a key. A problem
whose shape it cannot state, such as attention or a range, is left out with a warning.
--json prints problems: [{problem, name, count}]. With those two formats, each also has its line, or null.
With --format graph it prints graph, the text without the elements of constants.
)";

constexpr std::string_view kKernelHelp = R"(
A specification is code: its kernel runs with your rights. docs/kernels.md describes the format.
--json prints kernel, device and strategy, and:
  best         {configuration, seconds}; null if no candidate worked, and the exit status is then 1
  size         as --size gave it, or null
  evaluations  how many candidates this run measured
  stored       how many came from the store
  candidates   [{configuration, status, seconds, message, error, build_seconds, stored}]: the stored ones, and
               then the new ones in order
  checked      whether any output was compared
  check        what it was compared with
  space        {knobs, combinations, size, exact}; the size that the conditions leave is an estimate unless exact
With several sizes it prints sizes, a list of such objects. A dry run prints kernel, space and check.
--csv has the columns kernel, tag, status, seconds, stored, samples, min_seconds, max_seconds, error, message,
and knob.NAME for each knob.
--output follows version 1.0.0 of T4. That counts a crash as runtime, so each result also has hone's status
and message.
)";

constexpr std::string_view kDevicesHelp = R"(
--json prints devices: [{name, available, fingerprint, threads, engines: [{name, available, summary, version,
vendor}]}]. A device or an engine that is absent has only name, available and reason.
)";

constexpr std::string_view kStoreListHelp = R"(
--json prints plans: [{problem, device, threads, cache, tag, seconds}].
)";

constexpr std::string_view kExportHelp = R"(
An export has the plans, rankings, local work sizes and measurements of your own kernels, but no compiled
programs. Tunings may go on meanwhile.
--json prints the counts problems and local_sizes.
)";

constexpr std::string_view kImportHelp = R"(
If any file is damaged, nothing changes. Of two results of a candidate it keeps the faster, but a wrong result
outranks a working one, and an engine's later version outranks its earlier one. If it is interrupted, the same
command finishes the work. It needs about as much room in $TMPDIR as the files have.
--json prints the counts problems, local_sizes and changed.
)";

constexpr std::string_view kPruneHelp = R"(
A result is stale if it belongs to a device of this machine, and its engine has another version. After --keep,
options such as max_workspace and exclude have fewer candidates to choose from. Look-ups wait while the file
shrinks.
--json prints removed, the count of results.
)";

constexpr std::string_view kMissingHelp = R"(
Give it the flags that you would give to `hone tune`. It builds nothing, and so does not see local work sizes
that are left to tune. A range is missing until all its measured sizes are tuned.
--json prints problems: [{problem, name, count, flops}], and distinct, the count of all problems.
)";

}  // namespace

std::string help_footer(std::string_view command) {
  const std::map<std::string_view, std::vector<std::string_view>> paragraphs{
      {"", {kInputsHelp}},
      {"tune", {kTuneHelp, kShortfallHelp, kSourceHelp, kInputsHelp}},
      {"find", {kFindHelp, kStatusHelp, kInputsHelp}},
      {"run", {kRunHelp, kStepsHelp, kSourceHelp, kInputsHelp}},
      {"bench", {kBenchHelp, kStepsHelp, kShortfallHelp, kSourceHelp, kInputsHelp}},
      {"check", {kCheckHelp, kInputsHelp}},
      {"list", {kListHelp, kStepsHelp, kSourceHelp, kInputsHelp}},
      {"kernel", {kKernelHelp, kStatusHelp}},
      {"devices", {kDevicesHelp}},
      {"db list", {kStoreListHelp}},
      {"db export", {kExportHelp}},
      {"db import", {kImportHelp}},
      {"db prune", {kPruneHelp}},
      {"db missing", {kMissingHelp, kInputsHelp}},
  };
  std::string text;
  for (const std::string_view paragraph : paragraphs.at(command)) text += paragraph;
  text += kExitStatusHelp;
  return text.substr(1, text.size() - 2);  // Without the line breaks at its ends.
}

}  // namespace hone::impl::cli
