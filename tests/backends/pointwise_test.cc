// Every row of the table of pointwise functions, on every instruction set, against the reference's arithmetic.
// tests/cli/test_pointwise.py checks the rows themselves.
#include "graph/pointwise.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "backends/cpu/cpu_device.h"
#include "base/fail.h"
#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

std::vector<float> pointwise_arguments() {
  std::vector<float> all{NAN, INFINITY, -INFINITY};
  for (int i = -6400; i <= 6400; ++i) all.push_back(float(i) / 67);
  for (int power = -100; power < 127; ++power)
    all.insert(all.end(), {std::ldexp(1.3F, power), std::ldexp(-1.7F, power)});
  return all;
}

// The error is relative, except in hard_sigmoid, which cancels at its lower kink. It grows in the tails, where exp
// magnifies the rounding of its argument, and a tail below 1e-30 may be 0.
bool is_near_reference(const Pointwise& function, float x, float got) {
  const double wanted = function.reference(x);
  if (!std::isfinite(wanted)) return got == wanted || (std::isnan(got) && std::isnan(wanted));
  const double tail = x < -1 && wanted != 0 ? std::max(0.0, -std::log(std::abs(wanted))) : 0;
  const double floor = function == Activation::hard_sigmoid ? 1e-7 : x < -1 ? 1e-30 : 0;
  return std::abs(got - wanted) <= (1e-6 + 3e-7 * tail) * std::abs(wanted) + floor;
}

TEST(PointwiseFunctions, KeepTheirRelativePrecisionOnEveryInstructionSet) {
  std::vector<float> x = pointwise_arguments(), d(x.size()), z(x.size());
  float one = 1;
  for (const cpu::Machine& machine : every_machine(1)) {
    const auto context = std::make_shared<Context>("db=none", cpu::make_device(machine));
    for (const std::string_view name : pointwise_names()) {
      // A side output takes the general epilogue, and not the function's own loop.
      for (const int pre_act : {0, 1}) {
        const std::string text = fmt::format("gemm m=1 n={} k=1 act={} pre_act={}", x.size(), name, pre_act);
        const Plan plan = planner_for(context, text).plan();
        const Buffer workspace(*context->device, plan.workspace_size());
        if (pre_act == 1) {
          plan.execute({{{uid::a, &one, 0}, {uid::b, x.data(), 0}, {uid::d, d.data(), 0}, {uid::pre_act, z.data(), 0}}},
                       workspace.data());
        } else {
          plan.execute({{{uid::a, &one, 0}, {uid::b, x.data(), 0}, {uid::d, d.data(), 0}}}, workspace.data());
        }
        const Pointwise function = parse_problem(text).act.first();
        for (size_t i = 0; i < x.size(); ++i) {
          ASSERT_TRUE(is_near_reference(function, x[i], d[i])) << fmt::format(
              "{} gave {}, not {}, in {} on {}", x[i], d[i], function.reference(x[i]), text, machine.fingerprint());
        }
      }
    }
  }
}

TEST(PointwiseFunctions, ClipReachesEveryTypeOfResult) {
  Conformance conformance(every_machine(1));
  for (const char* keys : {"dtype=u8:s8 out=u8 act=clip:20:90", "dtype=u8:s8 out=u8 act=clip:20:inf",
                           "dtype=u8:s8 out=u8 act=clip:-inf:90", "dtype=s8 out=s8 out_scale=5 act=clip:-0.1:2.3",
                           "dtype=u8:s8 act=clip:-16777217:16777217", "dtype=f64 act=clip:-0.1:0.3",
                           "dtype=bf16 act=clip:-0.1:0.3", "act=clip:-0.1:0.3"})
    conformance.check(parse_problem(std::string("gemm m=9 n=83 k=24 bias=1 ") + keys), 0);
}

TEST(PointwiseFunctions, ChainsReachEveryKindOfEpilogue) {
  Conformance conformance(every_machine(1));
  for (const char* text :
       {"gemm m=9 n=83 k=24 bias=1 act=gelu,tanh,leaky_relu:-3,silu", "gemm m=9 n=83 k=24 scale=1 act=relu,clip:-1:0.3",
        "gemm m=9 n=83 k=24 act=clip:1:2,clip:-1:0.5", "gemm m=9 n=83 k=24 dtype=f64 pre_act=1 act=tanh,relu",
        "gemm m=9 n=83 k=24 dtype=u8:s8 out=u8 act=clip:-inf:90,relu",
        "conv c=24 k=24 groups=24 in=9x9 filter=3 pad=1 dtype=bf16 act=hard_swish,sigmoid"})
    conformance.check(parse_problem(text), 0);
}

Problem problem_with_act(const std::string& act) { return parse_problem("gemm m=1 n=1 k=1 act=" + act); }

TEST(PointwiseText, LeavesOutDefaultsAndClassesParametersInTheKey) {
  EXPECT_EQ(problem_with_act("clip:-1.0:1").act.text(), "clip");
  EXPECT_EQ(problem_with_act("clip:-0:inf").act.text(), "clip:0:inf");
  EXPECT_EQ(canonical_text(problem_with_act("leaky_relu:.10")), "gemm m=1 n=1 k=1 act=leaky_relu:0.1");
  EXPECT_EQ(key_text(problem_with_act("leaky_relu:0.1")), key_text(problem_with_act("leaky_relu")));
  EXPECT_EQ(key_text(problem_with_act("clip:0:3")), "gemm m=1 n=1 k=1 act=clip:0:other");
  EXPECT_EQ(key_text(problem_with_act("relu6")), "gemm m=1 n=1 k=1 act=relu6");
}

TEST(PointwiseText, ListsAChainInOrderWithoutNone) {
  EXPECT_EQ(problem_with_act("none,tanh,none,clip:-1:1").act.text(), "tanh,clip");
  EXPECT_EQ(key_text(problem_with_act("relu,none")), key_text(problem_with_act("relu")));
  EXPECT_EQ(key_text(problem_with_act("clip:0:3,relu")), "gemm m=1 n=1 k=1 act=clip:0:other,relu");
  EXPECT_FALSE(problem_with_act("relu,tanh").act == Activation::relu);
  PointwiseChain full = problem_with_act("relu,tanh,relu,tanh").act;
  EXPECT_FALSE(full.append(Activation::silu));
  EXPECT_EQ(full.text(), "relu,tanh,relu,tanh");
}

TEST(PointwiseText, RefusesWrongParameters) {
  const std::vector<std::pair<std::string, std::string>> cases{{"elu", "expected one of none, relu"},
                                                               {"relu:0.1", "act=relu:0.1: relu takes no parameters"},
                                                               {"leaky_relu:", "leaky_relu:a with a number"},
                                                               {"leaky_relu:inf", "leaky_relu:a with a number"},
                                                               {"leaky_relu:1e39", "beyond the range of f32"},
                                                               {"relu,", "on both sides of each comma"},
                                                               {"relu,elu", "act=elu"},
                                                               {"relu,leaky_relu:1e39", "beyond the range of f32"},
                                                               {"relu,tanh,relu,tanh,relu", "at most 4 functions"},
                                                               {"clip:0", "clip:a:b"},
                                                               {"clip:0:1:2", "clip:a:b"},
                                                               {"clip:nan:1", "clip:a:b"},
                                                               {"clip:2:1", "such that a <= b"},
                                                               {"hard_sigmoid:0:0.5", "such that a > 0"}};
  for (const auto& each : cases)
    EXPECT_THAT([&] { problem_with_act(each.first); }, Fails(Status::invalid, each.second)) << each.first;
}

}  // namespace
}  // namespace hone::impl
