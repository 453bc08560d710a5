// Winograd's tiles on the data that they are worst at, on the CPU and through OpenCL.
#include <cmath>
#include <map>
#include <random>

#include "backends/cpu/cpu_device.h"
#include "backends/opencl/opencl_device.h"
#include "ops/text.h"
#include "plan/filter.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "verify/compare.h"
#include "verify/reference.h"

namespace hone::impl {
namespace {

// An f32 problem with normal numbers in its inputs, which a test may then change.
class TileCheck {
 public:
  explicit TileCheck(const std::string& text, std::string engine = "winograd")
      : problem_(parse_problem(text)), engine_(std::move(engine)) {
    std::mt19937 random(3);
    std::normal_distribution<float> normal;
    for (const int64_t id : used_uids(problem_)) {
      data[id].resize(tensor_of(problem_, id).span());
      for (float& value : data[id]) value = is_output(id) ? 0 : normal(random);
    }
  }

  std::vector<float>& inputs() { return data[problem_.is_wgrad() ? uid::b : uid::a]; }
  std::vector<float>& weights() { return data[problem_.is_wgrad() ? uid::a : uid::b]; }

  // Runs the model's favourite for each size of tile, with C in D's memory. Returns the largest relative error.
  // `size` is that of a typical term.
  double expect_right(const Device& device, double size = 1) {
    HostTensors host{};
    for (const int64_t id : used_uids(problem_)) host[id] = reinterpret_cast<std::byte*>(data[id].data());
    compute_reference(problem_, host, device);
    const Catalogue catalogue = catalogue_for_tag(device, problem_, engine_);
    std::map<std::string, Candidate> by_tile;
    for (const Candidate& candidate : catalogue.list()) {
      if ((catalogue.notes(candidate) & kFastMath) == 0) by_tile.emplace(tile_of(catalogue.tag(candidate)), candidate);
    }
    EXPECT_FALSE(by_tile.empty()) << canonical_text(problem_);
    double worst = 0;
    for (const auto& [tile, candidate] : by_tile) {
      const std::vector<std::byte> got = run(device, *catalogue.build(candidate).kernel);
      const Verdict verdict = Criteria(problem_, uid::d, Match::bounded, size * std::sqrt(double(problem_.terms())))
                                  .judge(got.data(), host[uid::d], device);
      EXPECT_EQ(verdict.fault, "") << canonical_text(problem_) << " with " << catalogue.tag(candidate) << " on "
                                   << device.fingerprint();
      worst = std::max(worst, verdict.error);
    }
    return worst;
  }

  UidMap<std::vector<float>> data;

 private:
  static std::string tile_of(const std::string& tag) {
    std::string knobs;
    for (const std::string& knob : split(tag.substr(tag.find(':') + 1), ',')) {
      if (knob.find('=') == 1 || knob.starts_with("tile=")) knobs += knob;
    }
    return knobs;
  }

  std::vector<std::byte> run(const Device& device, const Kernel& kernel) {
    UidMap<Buffer> buffers;
    const Buffer workspace(device, kernel.workspace_size());
    Launch launch{.workspace = {workspace.data()}};
    for (const int64_t id : used_uids(problem_)) {
      const bool packed = id == uid::b && problem_.const_b;
      buffers[id] =
          packed ? pack_constant(device, kernel, id, data[id].data()) : Buffer(device, data[id].size() * sizeof(float));
      launch.tensors[id] = {buffers[id].data()};
      if (!packed && !is_output(id)) device.upload(launch.tensors[id], data[id].data(), buffers[id].size());
    }
    if (uses(problem_, uid::c)) launch.tensors[uid::d] = launch.tensors[uid::c];
    kernel.run(launch);
    std::vector<std::byte> result(buffers[uid::d].size());
    device.download(result.data(), launch.tensors[uid::d], result.size());
    return result;
  }

  const Problem problem_;
  const std::string engine_;
};

void expect_non_finite_numbers_right(const Device& device, const std::string& text,
                                     const std::string& engine = "winograd") {
  TileCheck in_inputs(text, engine);
  std::vector<float>& x = in_inputs.inputs();
  x[x.size() / 7] = NAN, x[x.size() / 2 + 1] = INFINITY, x.back() = -INFINITY;
  in_inputs.expect_right(device);

  TileCheck in_weights(text, engine);
  in_weights.weights()[in_weights.weights().size() / 3] = INFINITY;
  in_weights.expect_right(device);

  TileCheck near_overflow(text, engine);
  for (float& value : near_overflow.inputs()) value *= 5e37F;
  for (float& value : near_overflow.weights()) value *= 1e-3F;
  near_overflow.expect_right(device, 5e34);
}

TEST(Winograd, NanAndInfinityReachOnlyWhatDependsOnThemAndNothingOverflowsEarly) {
  for (const cpu::Machine& machine : every_machine(2)) {
    const auto device = cpu::make_device(machine);
    for (const char* text :
         {"conv n=2 c=35 k=83 in=13x12 filter=3 pad=1 bias=1 const=b",
          "conv c=16 k=32 in=12x12 filter=3 pad=1 beta=0.5 act=relu",
          "conv c=32 k=40 groups=2 in=11x17 filter=3 dilation=2x3 pad=2 scale=1 flip=1",
          "conv c=16 k=16 in=7x6x8 filter=3 pad=1 const=b", "conv c=17 k=5 in=40 filter=5 stride=2 pad=2",
          "conv dir=dgrad c=20 k=16 in=12x14 filter=4 stride=2 pad=1 const=b",
          "conv dir=wgrad n=2 c=21 k=17 in=9x12 filter=3 pad=1 beta=1",
          "conv dir=wgrad c=32 k=32 groups=2 in=21x20 filter=3 stride=2 pad=1 flip=1"})
      expect_non_finite_numbers_right(*device, text);
  }
}

TEST(Winograd, TheSameHoldsWhereOnlyTheTapsAreKept) {
  for (const cpu::Machine& machine : every_machine(2)) {
    const auto device = cpu::make_device(machine);
    for (const char* keys : {"n=2 c=75 k=83 in=13x12 filter=3 pad=1 bias=1",
                             "c=32 k=40 groups=2 in=11x17 filter=3 dilation=2x3 pad=2 flip=1",
                             "c=16 k=16 in=7x6x8 filter=3 pad=1 beta=0.5", "c=17 k=5 in=40 filter=5 stride=2 pad=2",
                             "dir=dgrad c=20 k=16 in=12x14 filter=4 stride=2 pad=1"})
      expect_non_finite_numbers_right(*device, std::string("conv const=b ") + keys, "winograd_lean");
  }
}

TEST(Winograd, TheLeanEngineServesEveryShapeAndEpilogue) {
  for (const cpu::Machine& machine : every_machine(3)) {
    Conformance conformance({machine});
    for (const char* keys :
         {"c=150 k=70 in=7x7 filter=3 pad=1 bias=1 beta=1 act=silu",
          "n=3 c=33 k=19 in=30x21 filter=3 stride=2 pad=1 reduce=1", "c=40 k=24 in=9x9 filter=7x1 pad=3x0 dtype=f16",
          "c=18 k=36 in=9x11 filter=1x7 pad=0x3 layout=nchw", "dir=dgrad c=20 k=34 in=11x12 filter=3 stride=2 pad=1",
          "c=48 k=16 in=8x8 filter=5 pad=2 scale=1"})
      conformance.check_engine(parse_problem(std::string("conv const=b ") + keys), "winograd_lean", 4);
    conformance.check_engine(parse_problem("conv dir=dgrad c=20 k=34 in=11x12 filter=3 stride=2"), "winograd_lean", 4);
  }
}

TEST(Winograd, TheSameHoldsThroughOpencl) {
  const auto device = opencl::make_device("", 0, nullptr, nullptr);
  for (const char* text : {"conv n=2 c=16 k=20 in=29x27 filter=3 pad=1 beta=1 const=b",
                           "conv dir=dgrad c=16 k=16 groups=2 in=26x27 filter=3 pad=0x1 layout=nchw"})
    expect_non_finite_numbers_right(*device, text);
}

TEST(Winograd, EveryTileKeepsTheBoundOnDataWithAMean) {
  for (const char* text :
       {"conv c=32 k=16 in=12x12x12 filter=5 pad=2", "conv c=32 k=16 in=12x12x12 filter=3 pad=1",
        "conv c=512 k=16 in=12x12 filter=3 pad=1", "conv c=40 k=16 in=12x12 filter=7 pad=3",
        "conv dir=wgrad c=16 k=16 in=12x12x12 filter=5 pad=2", "conv dir=wgrad c=16 k=16 in=18x18x18 filter=3 pad=1",
        "conv dir=wgrad n=2 c=16 k=16 in=60x60 filter=3 pad=1"}) {
    TileCheck constant_weights(text), inputs_with_a_mean(text);
    std::ranges::fill(constant_weights.weights(), 1);
    EXPECT_LT(constant_weights.expect_right(host()), kF32Error) << text;
    for (float& value : inputs_with_a_mean.inputs()) value += 10;
    EXPECT_LT(inputs_with_a_mean.expect_right(host(), 10), kF32Error) << text;
  }
}

}  // namespace
}  // namespace hone::impl
