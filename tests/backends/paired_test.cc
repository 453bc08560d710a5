// Paired sums add A to B, so they must keep their accuracy on data whose scales are far apart.
#include <cmath>
#include <random>

#include "backends/cpu/cpu_device.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"

namespace hone::impl {
namespace {

constexpr size_t kM = 40, kN = 72, kK = 1000;

class Paired : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!every_machine(1).front().spare_adders) GTEST_SKIP() << "the paired micro-kernels need AVX-512";
    for (float& x : a) x = normal();
    for (float& x : b) x = normal();
  }

  float normal() { return std::normal_distribution<float>()(random); }
  // From 10^-decades to 10^decades.
  float scale(float decades) { return std::pow(10.0F, std::uniform_real_distribution(-decades, decades)(random)); }

  std::vector<float> product() {
    const auto context = std::make_shared<Context>("db=none", cpu::make_device(every_machine(1).front()));
    Plan plan = planner_for(context, "gemm m=40 n=72 k=1000 const=b", "engines=paired math=fast").plan();
    const Buffer workspace(*context->device, plan.workspace_size());
    std::vector<float> d(kM * kN);
    plan.set_constant(uid::b, b.data());
    plan.execute({{{uid::a, a.data(), 0}, {uid::d, d.data(), 0}}}, workspace.data());
    return d;
  }

  // The largest error of any element, over the root of the sum of its terms' squares.
  double worst_error() {
    const std::vector<float> d = product();
    double worst = 0;
    for (size_t i = 0; i < d.size(); ++i) {
      double sum = 0, squares = 0;
      for (size_t k = 0; k < kK; ++k) {
        const double term = double(a[i / kN * kK + k]) * b[k * kN + i % kN];
        sum += term;
        squares += term * term;
      }
      const double error = std::abs(d[i] - sum) / std::max(std::sqrt(squares), 1e-300);
      if (!(error <= worst)) worst = std::isnan(error) ? HUGE_VAL : error;
    }
    return worst;
  }

  std::mt19937 random{5};
  std::vector<float> a = std::vector<float>(kM * kK), b = std::vector<float>(kK * kN);
};

TEST_F(Paired, RowsColumnsAndChannelsMayEachHaveAnyScale) {
  for (size_t k = 0; k < kK; ++k) {
    const float s = scale(5);
    for (size_t i = 0; i < kM; ++i) a[i * kK + k] *= s;
    for (size_t j = 0; j < kN; ++j) b[k * kN + j] /= s;
  }
  for (size_t i = 0; i < kM; ++i) {
    for (float s = scale(10); float& x : std::span(a).subspan(i * kK, kK)) x *= s;
  }
  for (size_t j = 0; j < kN; ++j) {
    const float s = scale(10);
    for (size_t k = 0; k < kK; ++k) b[k * kN + j] *= s;
  }
  EXPECT_LT(worst_error(), 1e-5);
}

TEST_F(Paired, AMayHaveALargeMean) {
  for (float& x : a) x += 100;
  EXPECT_LT(worst_error(), 1e-5);
}

TEST_F(Paired, ZerosGiveZeroAndHideWhateverTheyMultiply) {
  std::fill_n(a.begin(), kK, 0);
  std::fill_n(b.begin() + 7 * kN, kN, 0);
  for (size_t k = 0; k < kK; ++k) b[k * kN + 3] = 0;
  for (size_t i = 1; i < kM; ++i) a[i * kK + 7] = 1e30F;
  EXPECT_LT(worst_error(), 1e-5);
}

TEST_F(Paired, KeepsTheBoundWhereNoScalesCanBalanceB) {
  for (float& x : b) x *= scale(6);
  for (float& x : a) x *= scale(6);
  const std::vector<float> d = product();
  double difference = 0, norm = 0;
  for (size_t i = 0; i < d.size(); ++i) {
    double sum = 0;
    for (size_t k = 0; k < kK; ++k) sum += double(a[i / kN * kK + k]) * b[k * kN + i % kN];
    difference += (d[i] - sum) * (d[i] - sum);
    norm += sum * sum;
  }
  EXPECT_LT(std::sqrt(difference / norm), 2e-5);
}

TEST_F(Paired, SmallWholeNumbersStayExact) {
  for (float& x : a) x = std::round(2 * x);
  for (float& x : b) x = std::round(2 * x);
  EXPECT_EQ(worst_error(), 0);
}

TEST_F(Paired, InfinityAndNanKeepToTheirRowOrColumn) {
  a[kK + 2] = INFINITY;
  a[9 * kK] = NAN;
  for (const bool in_b_too : {false, true}) {
    if (in_b_too) b[4 * kN + 5] = -INFINITY;
    const std::vector<float> d = product();
    for (size_t i = 0; i < d.size(); ++i) {
      const bool infinite = i / kN == 1 || (in_b_too && i % kN == 5);
      if (i == kN + 5) continue;  // Two infinities meet here, with either sign.
      EXPECT_EQ(std::fpclassify(d[i]), i / kN == 9 ? FP_NAN : infinite ? FP_INFINITE : FP_NORMAL) << i;
    }
  }
}

}  // namespace
}  // namespace hone::impl
