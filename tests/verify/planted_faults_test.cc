#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/text.h"
#include "support/expect.h"
#include "support/planted.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

constexpr int64_t kRows = 24, kColumns = 40, kDepth = 96, kOutputs = kRows * kColumns;
const char* const kProduct = "gemm m=24 n=40 k=96 bias=1";

float* floats(const Launch& launch, int64_t id) { return reinterpret_cast<float*>(launch.tensors[id].pointer()); }

// Races the faulty engine, as the faster one, against a sound one, and returns what became of it.
Measurement fate_of(const Behaviour& behaviour, const std::string& problem = kProduct) {
  const auto context = planted_context({{"faulty", {1e-4}, behaviour}, {"sound", {1e-3}}});
  const std::vector<Measurement> results = planner_for(context, problem).find();
  EXPECT_EQ(results.at(0).tag, "sound") << problem;
  EXPECT_TRUE(results.at(0).ok()) << results.at(0).message;
  EXPECT_EQ(planner_for(context, problem, "mode=tune").plan().measurement().tag, "sound");
  return results.at(1);
}

// Runs the real kernel, and then `damage`.
Behaviour after(const std::function<void(const Launch&)>& damage) {
  return [=](const Kernel& real, const Launch& launch) {
    real.run(launch);
    damage(launch);
  };
}

auto IsWrong(const std::string& cause) {  // NOLINT(readability-identifier-naming): as gMock's are.
  return ::testing::AllOf(::testing::Field(&Measurement::outcome, Outcome::wrong),
                          ::testing::Field(&Measurement::message, HasSubstr(cause)));
}

TEST(PlantedFault, DoesNothing) {
  for (const char* more : {"", " beta=1", " dtype=u8:s8 out=u8 act=relu", " dtype=s4 out=s4", " dtype=cf32"}) {
    EXPECT_THAT(fate_of([](const Kernel&, const Launch&) {}, kProduct + std::string(more)), IsWrong("D")) << more;
  }
}

TEST(PlantedFault, WritesOnlyTheBias) {
  const auto bias_alone = [](const Kernel& /*real*/, const Launch& launch) {
    for (int64_t i = 0; i < kOutputs; ++i) floats(launch, uid::d)[i] = floats(launch, uid::bias)[i % kColumns];
  };
  for (const char* more : {"", " act=relu6", " alpha=1e-6", " alpha=1e6 act=relu6"}) {
    EXPECT_THAT(fate_of(bias_alone, kProduct + std::string(more)), IsWrong("D")) << more;
  }
}

TEST(PlantedFault, WritesHalf) {
  const auto half = [](const Kernel& real, const Launch& launch) {
    float* second = floats(launch, uid::d) + kOutputs / 2;
    const std::vector<float> before(second, second + kOutputs / 2);
    real.run(launch);
    std::ranges::copy(before, second);
  };
  EXPECT_THAT(fate_of(half), IsWrong("D"));
}

TEST(PlantedFault, GetsOneElementWrong) {
  EXPECT_THAT(fate_of(after([](const Launch& launch) { floats(launch, uid::d)[kOutputs - 1] *= -1; })), IsWrong("D"));
}

TEST(PlantedFault, Overruns) {
  EXPECT_THAT(fate_of(after([](const Launch& l) { floats(l, uid::d)[kOutputs] = 0; })), IsWrong("wrote outside D"));
  EXPECT_THAT(fate_of(after([](const Launch& l) { floats(l, uid::d)[-1] = 0; })), IsWrong("wrote outside D"));
  const auto past_workspace = [](const Kernel& real, const Launch& launch) {
    real.run(launch);
    launch.workspace.pointer()[real.workspace_size()] = std::byte{1};
  };
  EXPECT_THAT(fate_of(past_workspace), IsWrong("wrote outside its workspace"));
}

TEST(PlantedFault, WritesInAGap) {
  EXPECT_THAT(
      fate_of(after([](const Launch& l) { floats(l, uid::d)[kColumns] = 0; }), kProduct + std::string(" ldd=48")),
      IsWrong("gap"));
}

TEST(PlantedFault, ChangesAnInput) {
  EXPECT_THAT(fate_of(after([](const Launch& l) { floats(l, uid::a)[5] += 1; })), IsWrong("changed its input A"));
  EXPECT_THAT(fate_of(after([](const Launch& l) { floats(l, uid::b)[5] += 1; }), kProduct + std::string(" const=b")),
              IsWrong("changed its input B"));
}

// Whole numbers would pass: only real data shows a mantissa cut to that of tf32.
TEST(PlantedFault, LosesPrecision) {
  const auto short_mantissa = [](const Kernel& real, Launch launch) {
    std::vector<uint32_t> a(kRows * kDepth);
    std::memcpy(a.data(), floats(launch, uid::a), a.size() * sizeof(float));
    for (uint32_t& word : a) word = (word + 0x1000U) & ~0x1FFFU;
    launch.tensors[uid::a] = {a.data()};
    real.run(launch);
  };
  EXPECT_THAT(fate_of(short_mantissa), IsWrong("D"));
}

// Sums f16 products as a tensor core does: exactly in runs of `step`, and then truncated to `precision` bits.
Behaviour truncating(int64_t depth, int64_t step, int precision) {
  return [=](const Kernel& /*real*/, const Launch& launch) {
    for (int64_t i = 0; i < 16; ++i) {
      double sum = 0;
      for (int64_t k = 0; k < depth; ++k) {
        sum += load_part(Type::f16, launch.tensors[uid::a].pointer(), i / 4 * depth + k) *
               load_part(Type::f16, launch.tensors[uid::b].pointer(), k * 4 + i % 4);
        if (k % step != step - 1) continue;
        int exponent = 0;
        const double fraction = std::frexp(sum, &exponent);
        sum = std::ldexp(std::trunc(std::ldexp(fraction, precision)), exponent - precision);
      }
      floats(launch, uid::d)[i] = float(sum);
    }
  };
}

TEST(PlantedFault, TruncatesItsSumsWhichOnlyATensorCoreMay) {
  const auto fate = [](int64_t depth, int64_t step, int precision, Notes notes) {
    const auto context = planted_context({{"truncating", {1e-3}, truncating(depth, step, precision), notes}});
    return planner_for(context, "gemm m=4 n=4 dtype=f16 out=f32 k=" + std::to_string(depth)).find().at(0);
  };
  for (const int64_t step : {4, 8}) {
    EXPECT_EQ(fate(50176, step, 24, kTensorCore).message, "") << step;
    EXPECT_THAT(fate(50176, step, 24, 0), IsWrong("the bound is 4.5e-05")) << step;
  }
  EXPECT_THAT(fate(50176, 16, 19, kTensorCore), IsWrong("the bound is 0.00075"));
  EXPECT_THAT(fate(1024, 16, 17, kTensorCore), IsWrong("the bound is 2e-05"));
  EXPECT_THAT(fate(400000, 16, 19, kTensorCore), IsWrong("the bound is 0.0039"));
}

TEST(PlantedFault, ClearsDBeforeItReadsC) {
  const auto clears = [](const Kernel& real, const Launch& launch) {
    std::fill_n(floats(launch, uid::d), kOutputs, 0);
    real.run(launch);
  };
  EXPECT_THAT(fate_of(clears, kProduct + std::string(" beta=1")), IsWrong("with C in D's memory"));
}

TEST(PlantedFault, NeedsMoreAlignmentThanPromised) {
  const auto aligned_only = [](const Kernel& real, const Launch& launch) {
    if (reinterpret_cast<uintptr_t>(floats(launch, uid::d)) % 32 == 0) real.run(launch);
  };
  EXPECT_THAT(fate_of(aligned_only), IsWrong("at the least alignment"));
}

// As a tuning does it, these are only tried on engines that hone's own tests do not vouch for.
std::string fault_of(const Behaviour& behaviour, const std::string& text = kProduct, Notes notes = 0) {
  const auto context = planted_context({{"faulty", {1e-4}, behaviour}});
  const Plan plan = planner_for(context, text).plan();
  Verifier verifier(*context->device, plan.problem(), nullptr);
  return verifier
      .check(plan.kernel(), {.name = "", .summary = "", .version = "", .vendor = true, .exact = false}, notes)
      .fault;
}

// Runs the real kernel on a copy of A in which `change` has been made to each row.
Behaviour with_rows_changed(const std::function<void(std::span<float>)>& change) {
  return [=](const Kernel& real, Launch launch) {
    std::vector<float> a(floats(launch, uid::a), floats(launch, uid::a) + kRows * kDepth);
    for (int64_t row = 0; row < kRows; ++row) change({&a[row * kDepth], kDepth});
    launch.tensors[uid::a] = {a.data()};
    real.run(launch);
  };
}

TEST(PlantedFault, KeepsOnlyTheAbsolutePrecisionOfARow) {
  const Behaviour fixed_point = with_rows_changed([](std::span<float> row) {
    for (float& value : row) value = (value + 2) - 2;
  });
  EXPECT_THAT(fault_of(fixed_point), HasSubstr("a scale unlike the others"));
  EXPECT_EQ(fault_of(fixed_point, kProduct, kFastMath), "");
}

TEST(PlantedFault, OverflowsOnTheWay) {
  const Behaviour scaled = with_rows_changed([](std::span<float> row) {
    for (float& value : row) value = std::ldexp(std::ldexp(value, 4), -4);
  });
  EXPECT_THAT(fault_of(scaled), HasSubstr("near overflow"));
}

TEST(PlantedFault, SpreadsOrLosesNan) {
  const auto replace = [](const std::function<float(float)>& by) {
    return after([=](const Launch& l) {
      std::transform(floats(l, uid::d), floats(l, uid::d) + kOutputs, floats(l, uid::d), by);
    });
  };
  EXPECT_THAT(fault_of(replace([](float z) { return std::isinf(z) ? NAN : z; })), HasSubstr("inf;"));
  for (const Notes notes : {Notes{0}, kFastMath})
    EXPECT_THAT(fault_of(replace([](float z) { return std::isnan(z) ? 0 : z; }), kProduct, notes),
                HasSubstr("expected nan"));
  const auto spread = [](const Launch& launch) {
    float* d = floats(launch, uid::d);
    for (int64_t i = 0; i + kColumns < kOutputs; ++i) d[i] = std::isnan(d[i + kColumns]) ? NAN : d[i];
  };
  EXPECT_THAT(fault_of(after(spread)), HasSubstr("is nan"));
}

TEST(PlantedFault, Throws) {
  const Measurement result = fate_of([](const Kernel&, const Launch&) { throw std::runtime_error("out of luck"); });
  EXPECT_EQ(result.outcome, Outcome::run_failed);
  EXPECT_EQ(result.message, "out of luck");
}

TEST(PlantedFault, IsCaughtWhereAStoredHashSparesTheReference) {
  const TemporaryFolder folder;
  const std::string options = "db=" + folder / "plans.db", problem = "gemm m=24 n=40 k=96 dtype=s8";
  planner_for(planted_context({{"sound"}}, options), problem).find();
  EXPECT_GT(Database(folder / "plans.db").integer("SELECT count(*) FROM artefacts WHERE kind = 'reference'"), 0);
  const Behaviour off_by_one = after([](const Launch& launch) { launch.tensors[uid::d].pointer()[0] ^= std::byte{1}; });
  EXPECT_THAT(planner_for(planted_context({{"faulty", {1e-3}, off_by_one}}, options), problem).find().at(0),
              IsWrong("D"));
}

}  // namespace
}  // namespace hone::impl
