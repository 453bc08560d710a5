// The paths of the engine `depthwise` that random problems seldom reach, in generated kernels and in portable ones.
#include <fmt/format.h>

#include "backends/cpu/cpu_device.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/fenced_run.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

class Depthwise : public ::testing::Test {
 protected:
  Depthwise() {
    for (const cpu::Machine& machine : every_machine(2)) devices_.push_back(cpu::make_device(machine));
  }

  // Checks the candidate that is nearest to each list of knobs, on every machine on which the engine applies.
  void check(const std::string& text, std::initializer_list<const char*> knobs) {
    SCOPED_TRACE(text);
    const Problem problem = parse_problem("conv " + text);
    Verifier verifier(*devices_.front(), problem, nullptr);
    FencedRun fenced(*devices_.front(), problem);
    int checked = 0;
    for (const auto& device : devices_) {
      const std::unique_ptr<Family> family = family_on(*device, problem);
      for (const char* some : knobs) {
        if (!family) continue;
        const Config config = family->space().nearest(fmt::format("depthwise:groups=2048,{}", some));
        SCOPED_TRACE(family->space().tag("depthwise", config) + " on " + device->fingerprint());
        const std::unique_ptr<Kernel> kernel = family->build(config);
        EXPECT_EQ(verifier.check_fully(*kernel, true, 0).fault, "");
        EXPECT_EQ(fenced.fault_of(*kernel), "");
        ++checked;
      }
    }
    // Only the vectors of AVX2 and AVX-512 hold a group of more than four.
    EXPECT_TRUE(checked > 0 || !every_machine(1).front().generates_code());
  }

  static std::unique_ptr<Family> family_on(const Device& device, const Problem& problem) {
    return permitted_engines(device, context_options("engines=depthwise")).front()->family(problem);
  }

  std::vector<std::unique_ptr<Device>> devices_;
};

constexpr std::array kEveryDirection{"dir=fprop bias=1", "dir=dgrad", "dir=wgrad"};

TEST_F(Depthwise, EveryWidthOfTileWithAPartialLastVector) {
  for (const char* direction : kEveryDirection) {
    for (const int channels : {5, 41, 83}) {
      check(fmt::format("c={0} k={0} groups={0} in=3x67 filter=3 pad=1 {1}", channels, direction),
            {"width=1,prefetch=1", "width=2,rows=2", "width=4,groups=32,prefetch=1,ahead=strip"});
    }
  }
}

TEST_F(Depthwise, StripsThatMeetTheEdgesInEveryWay) {
  for (const char* direction : kEveryDirection) {
    for (const char* window :
         {"in=9x31 filter=7 pad=3", "in=9x45 filter=5 pad=2 stride=2", "in=2x3 filter=3 pad=1x40",
          "in=40 filter=2 stride=5", "in=11x37 filter=3 pad=5 dilation=5", "in=9x40 filter=4 pad=3 dilation=2 stride=3",
          "in=70 filter=31 pad=30", "in=50 filter=48 pad=40 stride=2", "in=50 filter=49 pad=32",
          "in=3x4x15 filter=3 pad=1", "in=4x1x15 filter=3x1x3 pad=1x0x1", "in=2x40 filter=1x9 pad=1x4"})
      check(fmt::format("c=19 k=19 groups=19 {} {}", window, direction), {"rows=4,prefetch=1", "width=2,tasks=4"});
  }
}

TEST_F(Depthwise, DistancesTooLongForAnInstructionAreLeftToPortableKernels) {
  for (const char* direction : kEveryDirection)
    check(fmt::format("c=19 k=19 groups=19 in=5 filter=3 dilation=90000000 pad=90000000 {}", direction),
          {"prefetch=1"});
}

TEST_F(Depthwise, NarrowGroupsAreRotatedOrShuffled) {
  for (const char* direction : kEveryDirection) {
    for (const auto& [channels, features] : {std::pair{2, 2}, {3, 3}, {4, 4}, {8, 8}, {1, 2}, {1, 3}, {4, 2}, {3, 8}}) {
      check(fmt::format("c={} k={} groups=11 in=4x17 filter=3 pad=1 stride=1x{} {}", 11 * channels, 11 * features,
                        1 + features % 2, direction),
            {"width=1", "width=2,copy=1,prefetch=1"});
    }
  }
}

TEST_F(Depthwise, AFullTileLeavesRoomForEveryKindOfEpilogue) {
  for (const char* epilogue : {"act=gelu bias=1", "scale=1 beta=2 act=relu6", "bias=1 reduce=1 pre_act=1 act=silu",
                               "bias=1 out=bf16 beta=1", "bias=1 out=f16 act=hard_swish"})
    check(fmt::format("c=72 k=72 groups=72 in=2x84 filter=3 pad=1 {}", epilogue), {"width=1", "width=4,groups=32"});
}

TEST_F(Depthwise, NarrowInputsAreWidenedAsTheyAreLoaded) {
  for (const char* types :
       {"dtype=bf16", "dtype=f16", "dtype=s8", "dtype=u8:s8 out=u8 zero_a=37 zero_b=-3 alpha=0.002"}) {
    for (const char* kind : {"c=43 k=43 groups=43", "c=43 k=43 groups=43 dir=dgrad stride=2", "c=44 k=44 groups=11",
                             "c=21 k=14 groups=7", "c=43 k=43 groups=43 layout=nchw"})
      check(fmt::format("in=4x29 filter=3x5 pad=1x2 {} {}", kind, types), {"prefetch=1", "width=4,copy=1"});
    const Problem large = parse_problem(fmt::format("conv c=64 k=64 groups=64 in=32x32 filter=3 const=b {}", types));
    const std::unique_ptr<Family> family = family_on(host(), large);
    if (every_machine(1).front().generates_code()) {
      EXPECT_LT(family->build(family->space().at(0))->workspace_size(), tensor_of(large, uid::a).bytes()) << types;
    }
  }
}

TEST_F(Depthwise, PhasesWithUnlikeStripsShareTheirTasks) {
  for (const char* window :
       {"in=13x25 filter=3 pad=1 stride=2", "in=7x9 filter=2 stride=3", "in=901 filter=5 stride=2"}) {
    check(fmt::format("dir=dgrad n=2 c=75 k=75 groups=75 {}", window),
          {"tasks=1,rows=2", "tasks=4,groups=32,prefetch=1,threads=2"});
  }
}

TEST_F(Depthwise, RowsOfAFilterGradientAreTakenTogetherBetweenTheEdges) {
  for (const char* window : {"in=9x37 filter=3 pad=1", "in=14x9 filter=3 pad=1 stride=2",
                             "in=13x12 filter=5x3 pad=4x1 dilation=2", "in=10x20 filter=7 pad=3",
                             "in=4x5 filter=2 pad=6", "in=3x6x7 filter=3 pad=1", "in=6x30 filter=1x17 stride=3"}) {
    for (const char* groups : {"c=35 k=35 groups=35", "c=20 k=20 groups=5", "c=9 k=18 groups=9"}) {
      check(fmt::format("dir=wgrad n=2 {} {}", groups, window),
            {"together=2,rows=1,lookahead=0,pixels=2", "together=2,rows=8,width=4,lookahead=1",
             "together=1,rows=4,lookahead=1,pixels=4"});
    }
  }
}

// The larger filter leaves a tree to each thread. Some numbers of tasks do not fill their trees.
TEST_F(Depthwise, PartialFilterGradientsAreAddedInTrees) {
  for (const char* layer : {"c=70 k=70 groups=70 filter=3 pad=1", "c=200 k=200 groups=200 filter=5 pad=2"}) {
    for (const int height : {3, 7, 40}) {
      check(fmt::format("dir=wgrad in={}x6 {} beta=1", height, layer),
            {"tasks=4,rows=1,together=1,threads=2", "tasks=16,groups=32,threads=2", "tasks=16,threads=1"});
    }
  }
}

TEST_F(Depthwise, TheTagsOfEarlierReleasesStillNameCandidates) {
  for (const auto& [text, tag] :
       {std::pair{"c=144 k=144 groups=144 in=56x56", "depthwise:groups=144,tasks=16,prefetch=1"},
        {"c=576 k=576 groups=576 in=14x14 stride=2", "depthwise:groups=128,tasks=4,prefetch=0,threads=2"},
        {"c=64 k=64 groups=64 in=3x3", "depthwise:groups=32,tasks=1,rows=2,prefetch=0,threads=1"},
        {"c=256 k=256 groups=64 in=28x28", "depthwise:groups=8,tasks=4,prefetch=0,copy=1"},
        {"c=96 k=96 groups=96 in=56x56 dir=wgrad", "depthwise:groups=96,tasks=4"}}) {
    const Problem problem = parse_problem(fmt::format("conv filter=3 pad=1 {}", text));
    if (const std::unique_ptr<Family> family = family_on(host(), problem)) {
      EXPECT_TRUE(family->space().parse(tag)) << tag;
    }
  }
}

}  // namespace
}  // namespace hone::impl
