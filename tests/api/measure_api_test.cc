#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <latch>
#include <thread>

#include "hone/measure.hpp"
#include "support/expect.h"

namespace hone {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Module kFaulty{FAULTY_BUILDER};

Configuration faulty(const std::string& fault, int at = 1, double ms = 1) {
  return {{{"fault", fault}, {"at", at}, {"ms", ms}}};
}

std::vector<std::string> statuses(const std::vector<Result>& results) {
  std::vector<std::string> all(results.size());
  std::ranges::transform(results, all.begin(), &Result::status);
  return all;
}

std::vector<std::string> lines_of(const std::string& path) {
  std::ifstream file(path);
  std::vector<std::string> lines;
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

// A process that is dead but not yet reaped counts as gone.
bool ends(const std::string& process) {
  for (int tries = 0; tries < 500; ++tries, usleep(10'000)) {
    const std::vector<std::string> stat = lines_of("/proc/" + process + "/stat");
    if (stat.empty() || stat[0].find(") Z ") != std::string::npos) return true;
  }
  return false;
}

pid_t start_tuner(const std::vector<Configuration>& candidates, const std::string& options) {
  const pid_t tuner = fork();
  if (tuner != 0) return tuner;
  measure(candidates, kFaulty, options);
  std::_Exit(0);
}

TEST(PublicMeasurer, GivesEachCandidateItsResultInOrder) {
  const std::vector candidates{faulty("none", 1, 3), faulty("throw", 0),   faulty("wrong"),      faulty("throw", 2),
                               faulty("none", 1, 2), faulty("none", 1, 3), faulty("none", 1, -1)};
  for (const std::string isolate : {"isolate=0", "isolate=1"}) {
    const std::vector<Result> results = measure(candidates, kFaulty, isolate + " sampling=median3 threads=3");
    ASSERT_THAT(statuses(results), ElementsAre("ok", "build_failed", "wrong", "run_failed", "ok", "ok", "run_failed"));
    for (size_t i = 0; i < results.size(); ++i) {
      EXPECT_EQ(results[i].configuration, candidates[i]);
      EXPECT_GT(results[i].build_seconds, 0);
    }
    EXPECT_EQ(results[1].message, "as planned");
    EXPECT_EQ(results[2].message, "it is off");
    EXPECT_THAT(results[4].samples, ElementsAre(2e-3, 2e-3, 2e-3));
    EXPECT_EQ(fastest(results).configuration, candidates[4]);
    EXPECT_THAT([&] { fastest(std::span(results).subspan(1, 3)); }, Fails(Status::no_plan, "wrong: it is off"));
  }
}

TEST(PublicMeasurer, BuildsInParallel) {
  std::latch all_building(3);
  const auto build = [&](const Configuration&) {
    all_building.arrive_and_wait();
    return Runner{[] {}};
  };
  EXPECT_THAT(statuses(measure(std::vector{faulty("a"), faulty("b"), faulty("c")}, build, "threads=3")), Each("ok"));
}

TEST(PublicMeasurer, TunersOfOneDeviceTimeOneAfterTheOther) {
  std::atomic<int> running = 0, overlaps = 0;
  const auto build = [&](const Configuration&) {
    return Runner{[&] {
      overlaps += ++running > 1 ? 1 : 0;
      usleep(500);
      --running;
    }};
  };
  const auto work = [&] { EXPECT_EQ(tune({{{"x", {1, 2, 3, 4, 5, 6}}}}, build).size(), 6); };
  { const std::jthread one(work), other(work); }
  EXPECT_EQ(overlaps, 0);
}

TEST(PublicMeasurer, SearchesOnlyWhatTheConstraintsLeave) {
  Space space{{}, {{{"k0", "k1"}, [](const Configuration& c) { return c.integer("k0") + c.integer("k1") == 9; }}}};
  for (int i = 0; i < 10; ++i) space.knobs.push_back({"k" + std::to_string(i), {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}});
  const auto build = [](const Configuration& c) { return Runner{.timed_run = [=] { return 1 + c.real("k0"); }}; };
  for (const std::string strategy : {"exhaustive", "random", "local", "model"}) {
    const std::vector<Result> results = tune(space, build, "max_evaluations=25 threads=4 strategy=" + strategy);
    EXPECT_EQ(results.size(), 25);
    for (const Result& each : results)
      EXPECT_EQ(each.configuration.integer("k1"), 9 - each.configuration.integer("k0"));
  }
}

TEST(PublicMeasurer, KeepsTheTypesOfValues) {
  const Configuration given{{{"f", true}, {"i", -3}, {"r", 0.1}, {"whole", 2.0}, {"t", "1:a,b=\n"}, {"far", HUGE_VAL}}};
  Configuration seen;
  measure({&given, 1}, [&](const Configuration& c) { return seen = c, Runner{[] {}}; });
  EXPECT_EQ(seen, given);
  EXPECT_THAT([&] { given.integer("r"); }, Fails(Status::invalid, "'r' is of type real, not integer"));
  EXPECT_THAT([&] { given.flag("g"); }, Fails(Status::invalid, "no knob 'g'"));
}

TEST(PublicMeasurer, RefusesBadInputByName) {
  const auto build = [](const Configuration&) { return Runner{[] {}}; };
  const Space space{{{"x", {1, 2}}}};
  EXPECT_THAT([&] { tune(space, build, "sed=1"); }, Fails(Status::invalid, "did you mean 'seed'"));
  EXPECT_THAT([&] { tune(space, build, "isolate=1"); }, Fails(Status::invalid, "hone::Module"));
  EXPECT_THAT([&] { tune(space, build, "db=x.db"); }, Fails(Status::invalid, "name="));
  EXPECT_THAT([&] { tune(space, Module{"absent.so"}); }, Fails(Status::invalid, "absent.so"));
  const auto never = [](const Configuration&) { return false; };
  EXPECT_THAT(([&] { tune({space.knobs, {{{"y"}, never}}}, build); }), Fails(Status::invalid, "'y', which is no knob"));
  EXPECT_THAT(([&] { tune({space.knobs, {{{}, never}}}, build); }), Fails(Status::invalid, "constraints[0]"));
}

TEST(Isolation, ACrashOrAnExitCostsThatCandidateAlone) {
  for (const int at : {0, 1, 2, 4}) {
    const std::vector candidates{faulty("none"), faulty("segfault", at), faulty("exit", at), faulty("none", 2),
                                 faulty("none", 3)};
    const std::vector<Result> results = measure(candidates, kFaulty, "threads=4");
    ASSERT_THAT(statuses(results), ElementsAre("ok", "crashed", "crashed", "ok", "ok")) << at;
    EXPECT_THAT(results[1].message, HasSubstr("signal 11"));
    EXPECT_THAT(results[2].message, HasSubstr("status 7"));
  }
}

TEST(Isolation, CandidatesThatWereLostWithAWorkerAreBuiltAgainInParallel) {
  const std::vector candidates{faulty("none"), faulty("segfault"), faulty("none", 2), faulty("twin", 0, 2),
                               faulty("twin", 0, 3)};
  EXPECT_THAT(statuses(measure(candidates, kFaulty, "threads=5 timeout=1")),
              ElementsAre("ok", "crashed", "ok", "ok", "ok"));
}

TEST(Isolation, AHangCostsThatCandidateAloneAndLeavesNoProcess) {
  const TemporaryFolder folder;
  const Variable child("FAULTY_CHILD", folder / "child");
  const std::vector candidates{faulty("none"), faulty("hang", 0), faulty("hang with child", 2), faulty("none", 2)};
  EXPECT_THAT(statuses(measure(candidates, kFaulty, "threads=4 timeout=0.5")),
              ElementsAre("ok", "timeout", "timeout", "ok"));
  EXPECT_TRUE(ends(lines_of(folder / "child").at(0)));
}

TEST(Isolation, OneWhoseMemoryAnotherHasSpoiltIsNotBlamed) {
  for (const char* fault : {"victim", "reader"})
    EXPECT_THAT(statuses(measure(std::vector{faulty("spoil"), faulty(fault)}, kFaulty, "sampling=once")), Each("ok"));
}

TEST(Isolation, ABuildThatWaitsForAHangingOneIsNotBlamed) {
  EXPECT_THAT(statuses(measure(std::vector{faulty("waiter", 0), faulty("hang", 0)}, kFaulty, "threads=2 timeout=0.25")),
              ElementsAre("ok", "timeout"));
}

TEST(Isolation, OneWorkerServesAllWhileNoneFails) {
  const TemporaryFolder folder;
  const Variable log("FAULTY_LOG", folder / "log");
  tune({{{"fault", {"none"}}, {"at", {1}}, {"ms", {1, 1.01, 1.02, 1.03, 1.04}}}}, kFaulty, "threads=2");
  EXPECT_EQ(lines_of(folder / "log").size(), 5);
}

TEST(Isolation, NothingOutlivesAKilledTuner) {
  const TemporaryFolder folder;
  const Variable child("FAULTY_CHILD", folder / "child");
  const pid_t tuner = start_tuner({faulty("hang with child")}, "timeout=100");
  while (lines_of(folder / "child").empty() && waitpid(tuner, nullptr, WNOHANG) == 0) usleep(1000);
  kill(tuner, SIGKILL);
  waitpid(tuner, nullptr, 0);
  EXPECT_TRUE(ends(lines_of(folder / "child").at(0)));
}

TEST(Resuming, ANewValueMeasuresOnlyWhatIsNew) {
  const TemporaryFolder folder;
  const std::string options = "name=test db=" + folder / "store";
  tune({{{"fault", {"none", "segfault"}}, {"at", {1}}, {"ms", {2, 3}}}}, kFaulty, options);
  const Variable log("FAULTY_LOG", folder / "log");
  const auto results =
      tune({{{"ms", {3, 2}}, {"at", {1}}, {"fault", {"other", "segfault", "none"}}}}, kFaulty, options);
  EXPECT_EQ(results.size(), 6);
  EXPECT_THAT(lines_of(folder / "log"),
              ::testing::UnorderedElementsAre("at=1,fault=other,ms=2", "at=1,fault=other,ms=3"));
  EXPECT_DOUBLE_EQ(fastest(results).seconds, 2e-3);
  EXPECT_THAT(fastest(results).samples, Each(2e-3));
}

TEST(Resuming, KnobsInAnotherOrderGiveEachPointOnce) {
  const TemporaryFolder folder;
  const std::string options = "name=test db=" + folder / "store";
  const Space reordered{{{"ms", {2, 3}}, {"at", {1}}, {"fault", {"none"}}}};
  tune({{{"fault", {"none"}}, {"at", {1}}, {"ms", {2, 3}}}}, kFaulty, options);
  tune(reordered, kFaulty, options + " retune=1");
  EXPECT_EQ(tune(reordered, kFaulty, options).size(), 2);
}

TEST(Resuming, ALongerTimeoutOrRetuneMeasuresAgain) {
  const TemporaryFolder folder;
  const Variable log("FAULTY_LOG", folder / "log");
  size_t builds = 0;
  for (const auto& [options, again] : {std::pair("timeout=0.2", 1),
                                       {"timeout=0.2", 0},
                                       {"timeout=0.3", 1},
                                       {"timeout=0.2", 0},
                                       {"timeout=0.2 retune=1", 1}}) {
    const Result result =
        measure(std::vector{faulty("hang")}, kFaulty, "name=t db=" + folder / "store " + options).at(0);
    EXPECT_EQ(result.status, "timeout");
    EXPECT_EQ(result.seconds, 0);
    EXPECT_EQ(lines_of(folder / "log").size(), builds += again) << options;
  }
}

TEST(Resuming, AChangeToTheModuleOrToALibraryThatItOpensMeasuresAgain) {
  const TemporaryFolder folder;
  const Module module{folder / "module.so"};
  const std::string library = folder / "library.so";
  for (const std::string& copy : {module.path, library}) std::filesystem::copy_file(kFaulty.path, copy);
  const Variable log("FAULTY_LOG", folder / "log"), opened("FAULTY_LIBRARY", library);
  const auto builds_so_far = [&] {
    EXPECT_TRUE(measure(std::vector{faulty("none")}, module, "name=t db=" + folder / "store").at(0).ok());
    return lines_of(folder / "log").size();
  };
  size_t builds = builds_so_far();
  for (const std::string& changed : {module.path, library}) {
    EXPECT_EQ(builds_so_far(), builds);
    std::ofstream(changed, std::ios::app) << '\n';
    EXPECT_EQ(builds_so_far(), ++builds) << changed;
  }
}

TEST(Resuming, GoesPastTheCandidateThatKilledTheTuner) {
  for (const auto& [fault, isolate] : {std::pair("segfault", "0"), std::pair("patricide", "1")}) {
    const TemporaryFolder folder;
    const std::string options = "threads=1 name=test db=" + folder / "store" + " isolate=" + isolate;
    const std::vector candidates{faulty("none"), faulty(fault), faulty("none", 2)};
    for (int i = 0, status = 0; i < 2; ++i) {
      waitpid(start_tuner(candidates, options), &status, 0);
      EXPECT_TRUE(WIFSIGNALED(status));
    }
    const Variable log("FAULTY_LOG", folder / "log");
    EXPECT_THAT(statuses(measure(candidates, kFaulty, options)), ElementsAre("ok", "crashed", "ok"));
    EXPECT_THAT(lines_of(folder / "log"), ::testing::Not(::testing::Contains(candidates[0].describe())));
  }
}

}  // namespace
}  // namespace hone
