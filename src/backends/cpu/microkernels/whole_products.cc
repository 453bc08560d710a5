#include "backends/cpu/microkernels/whole_products.h"

#include <cmath>
#include <span>
#include <utility>

#include "backends/cpu/microkernels/x86/whole_product_generator.h"

namespace hone::impl::cpu {

namespace {

// The sums of a step stay in registers, and its code is one straight line.
constexpr int64_t kMostVectors = 8, kLongestSum = 16;

}  // namespace

std::optional<ProductStep> ProductStep::single(const Correlation& batch, int64_t lanes) {
  const Axis& rows = batch.axes[kX];
  const ProductStep step{.lanes = lanes,
                         .products = 1,
                         .run_rows = rows.out,
                         .m = rows.out,
                         .n = batch.features,
                         .k = batch.channels,
                         .a = {batch.a_group, rows.a_pitch, 0, batch.a_channel},
                         .b = {batch.b_group, 0, batch.b_feature, batch.b_channel},
                         .overruns = false};
  if (step.vectors() > kMostVectors || step.k > kLongestSum) return std::nullopt;
  const auto has_no_gaps = [&](const Factor& factor, int64_t elements) {
    return step.extent(factor) == elements && (factor.product == elements || factor.product == 0);
  };
  if (!has_no_gaps(step.a, step.m * step.k) || !has_no_gaps(step.b, step.k * step.n) ||
      (step.m > 1 && rows.d_pitch != step.n) || batch.d_group != step.outputs())
    return std::nullopt;
  return step;
}

ProductStep ProductStep::fastest() const {
  ProductStep step = *this, best = *this;
  double least = HUGE_VAL;
  step.overruns = true;
  for (step.products = 1; step.products <= lanes && step.outputs() <= kMostVectors * lanes; step.products *= 2) {
    const int64_t rows = step.products * m;
    // A run fits one vector, or is the whole step.
    for (step.run_rows = rows; step.run_rows > 0; step.run_rows = std::min(step.run_rows - 1, lanes / n)) {
      if (rows % step.run_rows != 0 || step.vectors() > kMostVectors) continue;
      const double cycles = step.cycles_per_product();
      if (cycles < least) best = step;
      least = std::min(least, cycles);
    }
  }
  return best;
}

int64_t ProductStep::extent(const Factor& factor) const {
  return (products - 1) * factor.product + (m - 1) * factor.row + (n - 1) * factor.column + (k - 1) * factor.term + 1;
}

std::vector<ProductWindow> ProductStep::windows(const Factor& factor, int64_t vector, int64_t term) const {
  const int64_t in_run = vector % vectors_in_a_run() * lanes, used = std::min(lanes, run_length() - in_run);
  std::array<int64_t, 16> sources{};
  for (int64_t lane = 0, output = vector / vectors_in_a_run() * run_length() + in_run; lane < used; ++lane, ++output)
    sources[lane] =
        output / n / m * factor.product + output / n % m * factor.row + output % n * factor.column + term * factor.term;
  // Nothing follows a factor that all products share.
  const int64_t end = extent(factor) + (overruns && factor.product != 0 ? lanes : 0);
  std::vector<ProductWindow> all;
  for (int64_t from = 0;;) {
    int64_t least = end, most = 0;
    for (const int64_t source : std::span(sources).first(used))
      least = source >= from ? std::min(least, source) : least;
    if (least == end) return all;
    from = least + lanes;
    const Range reach{least, from};
    for (const int64_t source : std::span(sources).first(used))
      most = reach.contains(source) ? std::max(most, source) : most;
    ProductWindow& window = all.emplace_back();
    window.count = std::min(whole_lanes(most + 1 - least), end);
    window.first = std::min(least, end - window.count);
    for (int64_t lane = 0; lane < used; ++lane) {
      if (!reach.contains(sources[lane])) continue;
      window.lanes |= 1 << lane;
      window.order[lane] = int32_t(sources[lane] - window.first);
      window.permutes = window.permutes || (window.count > 1 && window.order[lane] != lane);
    }
  }
}

double ProductStep::cycles_per_product() const {
  // A core issues four instructions in a cycle, of which two may load and one may store. A permutation loads its order.
  constexpr double kLoad = 0.5, kPermutation = 1, kArithmetic = 0.25, kStore = 1, kEachStep = 3;
  double each_term = kArithmetic * double(vectors());
  for (const Factor& factor : {a, b}) {
    std::vector<ProductWindow> held;
    for (int64_t vector = 0; vector < vectors(); ++vector) {
      std::vector<ProductWindow> wanted = windows(factor, vector, 0);
      if (wanted == held) continue;
      held = std::move(wanted);
      for (const ProductWindow& window : held) each_term += kLoad + (window.permutes ? kPermutation : 0);
      each_term += kArithmetic * double(held.size() - 1);
    }
  }
  return (double(k) * each_term + kStore * double(vectors()) + kEachStep) / double(products);
}

GeneratedCode whole_product_code(const Machine& machine, const ProductStep& step, const Epilogue& epilogue) {
  if constexpr (kHasGenerators) {
    if (machine.generates_code()) return x86::whole_products(machine.isa, step, epilogue);
  }
  return {};
}

}  // namespace hone::impl::cpu
