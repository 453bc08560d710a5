// Rounding and NaN, bit for bit, on every instruction set. The expected values are written out, not computed.
#include <bit>
#include <cmath>
#include <cstring>

#include "backends/cpu/cpu_device.h"
#include "base/fail.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

// D for a 1 x n product whose sums are `values`. They are repeated, so that whole vectors and a last part both occur.
template <class T>
void expect_results(const std::string& keys, const std::vector<std::pair<float, T>>& cases) {
  std::vector<float> b(83);
  for (size_t i = 0; i < b.size(); ++i) b[i] = cases[i % cases.size()].first;
  for (const cpu::Machine& machine : every_machine(1)) {
    const auto context = std::make_shared<Context>("db=none", cpu::make_device(machine));
    const Plan plan = planner_for(context, fmt::format("gemm m=1 n={} k=1 {}", b.size(), keys)).plan();
    const Buffer workspace(*context->device, plan.workspace_size());
    float one = 1;
    std::vector<T> d(b.size());
    plan.execute({{{uid::a, &one, 0}, {uid::b, b.data(), 0}, {uid::d, d.data(), 0}}}, workspace.data());
    for (size_t i = 0; i < d.size(); ++i) {
      const T wanted = cases[i % cases.size()].second;
      EXPECT_TRUE(d[i] == wanted || (std::isnan(d[i]) && std::isnan(wanted)))
          << b[i] << " gave " << +d[i] << " with " << keys << " on " << machine.fingerprint();
    }
  }
}

float from_bits(uint32_t word) { return std::bit_cast<float>(word); }

TEST(Rounding, Bf16TiesGoToEven) {
  expect_results<uint16_t>("out=bf16", {{from_bits(0x3F808000), 0x3F80},
                                        {from_bits(0x3F818000), 0x3F82},
                                        {from_bits(0x3F808001), 0x3F81},
                                        {from_bits(0x3F817FFF), 0x3F81},
                                        {from_bits(0xBF818000), 0xBF82},
                                        {from_bits(0x3FFF8000), 0x4000},
                                        {from_bits(0x7F7FFFFF), 0x7F80},
                                        {from_bits(0x00018000), 0x0002},
                                        {-INFINITY, 0xFF80}});
}

TEST(Rounding, F16TiesGoToEven) {
  expect_results<uint16_t>("out=f16", {{2049, 0x6800},
                                       {2051, 0x6802},
                                       {-2049.5F, 0xE801},
                                       {65519, 0x7BFF},
                                       {65520, 0x7C00},
                                       {0x1p-25F, 0x0000},
                                       {0x3p-25F, 0x0002},
                                       {0x7FFp-25F, 0x0400},
                                       {1e30F, 0x7C00}});
}

TEST(Rounding, IntegersTieToEvenSaturateAndMakeNanZero) {
  expect_results<int8_t>("out=s8", {{0.5F, 0}, {1.5F, 2}, {-2.5F, -2}, {127.5F, 127}, {-1e20F, -128}, {NAN, 0}});
  expect_results<uint8_t>("out=u8 out_scale=0.5 zero_d=3", {{1, 3}, {3, 5}, {5, 5}, {-100, 0}, {INFINITY, 255}});
  expect_results<int32_t>("out=s32", {{2.5F, 2}, {-3.5F, -4}, {3e9F, INT32_MAX}, {-3e9F, INT32_MIN}, {NAN, 0}});
}

TEST(Activations, PassNanAndHandleInfinity) {
  expect_results<float>("act=relu", {{NAN, NAN}, {-INFINITY, 0}, {INFINITY, INFINITY}});
  expect_results<float>("act=relu6", {{NAN, NAN}, {-INFINITY, 0}, {INFINITY, 6}});
  for (const char* act : {"act=silu", "act=gelu"}) {
    expect_results<float>(act, {{NAN, NAN}, {-INFINITY, 0}, {INFINITY, INFINITY}, {-1e30F, 0}, {1e30F, 1e30F}, {0, 0}});
  }
}

}  // namespace
}  // namespace hone::impl
