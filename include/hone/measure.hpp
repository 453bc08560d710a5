// Builds, checks and times your own candidates. docs/kernels.md introduces it, and examples/measure.cc is a whole
// program.
//
// Builders are called in parallel, and runners one at a time: a first run, then the check, then the samples.
//
// OPTIONS are `key=value` words. $HONE_OPTIONS does not apply to them.
//   strategy         exhaustive, random, local or model (see search.hpp). The default is exhaustive if there is no
//                    budget and no more untried candidates than max_evaluations (or than 1,000, without that option).
//                    Otherwise it is model.
//   max_evaluations  How many new candidates to try. Without this or a budget, the search tries the whole space.
//   budget           Seconds. No candidate but the first is begun after it, so 0 tries just one. An isolated candidate
//                    that overruns it is abandoned, and later tunings with a budget try that one last.
//   seed             The seed of the search (default: 0).
//   baseline         With 1, tune() begins with the first configuration, whatever the strategy.
//   threads          How many candidates are built at once (default: the usable CPUs).
//   sampling         race (the default), once, median3 or stable.
//   device           Where the runners work (default: cpu). Results are stored under this device, and tuners that name
//                    the same one take turns to check and time, across all processes that share a $TMPDIR.
//   name             Stores each result under this name as it comes, and does not measure again what is stored. Without
//                    a name, nothing is stored.
//   size             Any text that tells the problem sizes of one name apart. A search starts from the stored searches
//                    of the same name at other sizes or on other devices.
//   db, base_db      The stores, as for a context.
//   mode             tune (the default) measures what the store lacks, retune (or retune=1) measures everything again,
//                    and frozen measures nothing. once is like tune, except that it does not continue a search that has
//                    already reached the same limits.
//   isolate          Whether a Module runs in a worker process (default: 1).
//   timeout          Seconds for one run in a worker (default: 10). A build may take six times as long. A candidate
//                    that timed out is tried again under a longer timeout.
//
// STORED RESULTS of a BuildFunction depend only on the name, the size and the device. Those of a Module also depend on
// its path, on $LD_LIBRARY_PATH, and on the contents of every shared library that the worker had loaded once the
// candidate was built; a build that crashes or times out is not stored. After a change to anything else, such as a
// source file that the builder compiles, change the name or give retune=1.
//
// ISOLATION. If candidates may crash or hang, put the builder in a shared library:
//   HONE_BUILDER(build)                                  // In libmine.so; see examples/modules/.
//   hone::tune(space, hone::Module{"./libmine.so"});     // In the program.
// The candidates are then built and run in a worker process, which is replaced when it dies. The worker is the program
// hone-worker, which must lie beside libhone.so.
// - One candidate can spoil the memory in which another fails, so a failure counts only once it has recurred in a fresh
//   worker. The builder may therefore be called more than once for a candidate.
// - The worker, the processes that it starts and their files in $TMPDIR end with the tuner, even if the tuner is
//   killed. What they print goes to standard error.
// - Isolation is no security boundary: the worker has all the rights of the tuner.
//
// Without isolation, a crash ends the program. A tuning with a name then resumes where it was, and a candidate counts
// as crashed once two tunings have died in its first runs. Only isolation gets past a builder that crashes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "hone/space.hpp"

namespace hone {

// A built candidate. Runners are called one at a time; an exception becomes that candidate's result.
struct Runner {
  // Runs it once, to its end. It is timed by the host's clock.
  std::function<void()> run = {};
  // Is called after the first run. It returns what is wrong with the output, or nothing.
  std::function<std::string()> check = {};
  // Replaces `run` if you have a better clock, such as a GPU's events. It runs once, and returns the seconds taken.
  std::function<double()> timed_run = {};
};

// It is called from several threads at once, and throws if it cannot build.
using BuildFunction = std::function<Runner(const Configuration&)>;

// A shared library that has a HONE_BUILDER. It is loaded by a worker process, so a crash or a hang costs one candidate.
struct Module {
  std::string path;
};

using Builder = std::variant<BuildFunction, Module>;

struct Result {
  Configuration configuration;
  // ok; build_failed or run_failed, if the builder or the runner threw; wrong, if the check returned a text; crashed;
  // timeout; or skipped, if a limit was reached first.
  std::string status;
  std::string message;  // Why it is not ok.
  double build_seconds = 0;
  double seconds = 0;           // The time of one run; 0 unless it is ok.
  std::vector<double> samples;  // As they were taken.

  bool ok() const { return status == "ok"; }
};

// One result for each candidate, in order.
HONE_EXPORT std::vector<Result> measure(std::span<const Configuration> candidates, const Builder& builder,
                                        std::string_view options = {});

// One result for each candidate that the search tried, in that order, after those that the store had.
HONE_EXPORT std::vector<Result> tune(const Space& space, const Builder& builder, std::string_view options = {});

// Throws Status::no_plan, with the first causes, if none is ok.
HONE_EXPORT Result fastest(std::span<const Result> results);

}  // namespace hone

// Makes a shared library a hone::Module. `function` is a hone::BuildFunction.
#define HONE_BUILDER(function)                                                                                 \
  extern "C" HONE_EXPORT void hone_builder_1(const hone::Configuration& configuration, hone::Runner& runner) { \
    runner = (function)(configuration);                                                                        \
  }
