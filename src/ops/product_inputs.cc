// The inputs on which the kernels of a product are checked. Z is an output's value before the activation.
//
// Random data at a fixed scale would often prove nothing: relu6 would clamp every output, or a bias would hide the
// product. So the inputs are fitted to the problem, such that most outputs land inside its clamps and a few outside.
#include <algorithm>
#include <cmath>
#include <vector>

#include "base/integers.h"
#include "ops/product.h"
#include "ops/tensor_lines.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

// Uniform from `low` to `high`, then rounded at random to a multiple of `unit`, unless that is 0, and added to `zero`.
struct Distribution {
  double low = 0, high = 0, unit = 0, zero = 0;

  double mean() const { return (low + high) / 2; }
  double mean_square() const;
  double largest() const;
};

// The values of Z that reach D unclamped, or where its activation is curved.
struct LiveRange {
  double low = -HUGE_VAL, high = HUGE_VAL;

  explicit LiveRange(const Problem& p) {
    const TypeInfo& out = info(p.type_d);
    if (is_integer(p.type_d) && p.out_scale != 0) {
      std::tie(low, high) =
          std::minmax({(out.lowest - double(p.zero_d)) / p.out_scale, (out.highest - double(p.zero_d)) / p.out_scale});
    } else if (out.precision < 53) {
      low = out.lowest / 64, high = out.highest / 64;
    }
    low = std::max(low, p.act.profile().low);
    high = std::min(high, p.act.profile().high);
  }

  double reach() const { return std::max({-low, high, 1e-6}); }
  // The mean that Z should have, in standard deviations.
  double wanted_mean() const {
    return std::isfinite(low) && std::isfinite(high) && high > low ? 1.5 * (low + high) / (high - low)
           : low == 0                                              ? 1.5
                                                                   : 0;
  }
};

double power_of_two_below(double value) { return std::exp2(std::floor(std::log2(std::max(value, 1e-300)))); }

// The largest power of two that divides `value`.
double unit_of(double value) {
  double unit = power_of_two_below(std::abs(value));
  while (value != 0 && std::fmod(value, unit) != 0) unit /= 2;
  return value == 0 ? HUGE_VAL : unit;
}

double unit_of(std::complex<double> value) { return std::min(unit_of(value.real()), unit_of(value.imag())); }

Distribution full_range(Type type, int64_t zero) {
  return {info(type).lowest - double(zero), info(type).highest - double(zero), 1, double(zero)};
}

// Values within `amplitude` of `mean`, or as much of that as the type can hold. A floating-point type takes about
// `steps` values on each side of the mean, or any value if `steps` is 0.
Distribution spread(Type type, int64_t zero, double mean, double amplitude, double steps) {
  if (!is_integer(type))
    return {mean - amplitude, mean + amplitude, steps > 0 ? power_of_two_below(2 * amplitude / steps) : 0};
  const Distribution all = full_range(type, zero);
  const double room = std::min(mean - all.low, all.high - mean);
  if (room > amplitude / 4) amplitude = std::min(amplitude, room);
  return {std::clamp(mean - amplitude, all.low, all.high), std::clamp(mean + amplitude, all.low, all.high), 1,
          all.zero};
}

Distribution at_most_half(Distribution values, const Distribution& all) {
  values.low = std::clamp(values.low, all.low / 2, all.high / 2);
  values.high = std::clamp(values.high, all.low / 2, all.high / 2);
  return values;
}

class ProductInputs final : public TestInputs {
 public:
  ProductInputs(Problem problem, const SumLayout& layout, DataKind kind);

  void fill(const Problem& sized, int64_t uid, std::byte* data, const ParallelFor& parallel_for) const override;
  bool exact() const override { return exact_; }
  double magnitude() const override { return magnitude_; }

 private:
  void fit_operands(DataKind kind);
  void fit_huge_value();
  bool prove_exact() const;
  void skew(const Tensor& tensor, int64_t uid, std::byte* data, const ParallelFor& parallel_for) const;
  void plant_extremes(const Tensor& tensor, std::byte* data) const;

  const Problem problem_;
  const SumLayout layout_;
  const DataKind kind_;
  UidMap<Distribution> inputs_;
  double magnitude_ = 1, huge_ = 0;
  bool exact_ = false;
};

double Distribution::mean_square() const {
  const double smooth = (low * low + low * high + high * high) / 3;
  return std::max(smooth, unit * std::sqrt(smooth) * 0.87);  // Below one unit, rounding makes the data sparse.
}

double Distribution::largest() const {
  const double reach = std::max(std::abs(low), std::abs(high));
  return unit > 0 ? std::ceil(reach / unit) * unit : reach;
}

ProductInputs::ProductInputs(Problem problem, const SumLayout& layout, DataKind kind)
    : problem_(std::move(problem)), layout_(layout), kind_(kind) {
  const Problem& p = problem_;
  fit_operands(kind);
  const double steps = kind == DataKind::whole ? 8 : 0;
  inputs_[uid::scale] = {0.5, 1.5, kind == DataKind::whole ? 0.5 : 0};
  inputs_[uid::group_scale] = inputs_[uid::scale];
  const double farthest_offset = p.gemm.offset ? std::round(inputs_[uid::b].largest() / 4) : 0;
  inputs_[uid::group_offset] = {-farthest_offset, farthest_offset, kind == DataKind::whole ? 1.0 : 0};
  inputs_[uid::bias] = spread(Type::f32, 0, 0, magnitude_ / 4, steps);
  const double c_amplitude = std::min(magnitude_ / 4 / std::max(std::abs(p.beta), 1e-30), info(p.type_d).highest / 2);
  inputs_[uid::c] = spread(p.type_d, p.zero_inner ? p.zero_c : p.zero_d, 0,
                           std::max(c_amplitude, info(p.type_d).part == Type::f16 ? 0x1p-8 : 0), steps);
  exact_ = prove_exact();
  if (kind == DataKind::extreme) fit_huge_value();
}

// Finds the largest power of two that one activation can be without any step of the textbook method overflowing.
void ProductInputs::fit_huge_value() {
  constexpr double kLargestToSquare = 1e150;  // The comparison squares the outputs.
  const Problem& p = problem_;
  const int64_t id = layout_.activations;
  const double weight = inputs_[id == uid::a ? uid::b : uid::a].largest() * (p.has_grouped_weights() ? 2 : 1),
               factor = std::abs(p.alpha) * 1.5;
  // REDUCED adds up, in f32, every output that depends on the huge value.
  const double reach = !p.reduce ? 1 : double(layout_.outputs_per_activation);
  const double highest =
      std::min({info(p.acc).highest, info(p.type_d).highest, p.reduce ? info(Type::f32).highest : kLargestToSquare});
  const double room = highest / 2 / (weight * std::max(factor, 1.0) * reach * p.act.profile().gain);
  huge_ = power_of_two_below(std::min(info(tensor_of(p, id).type).highest, room));
  magnitude_ = std::max(magnitude_, huge_ * weight * factor);
}

// Scales both operands down until the sums fit the window. Both get a small mean, which centres the sums in it.
void ProductInputs::fit_operands(DataKind kind) {
  const Problem& p = problem_;
  const LiveRange window(p);
  const double terms = double(std::max<int64_t>(p.terms(), 1) * p.parts()), alpha = std::abs(p.alpha);
  // Skewed data has means of its own, whose products with these would drive every sum out of the window.
  const double z_mean = kind == DataKind::skewed ? 0 : window.wanted_mean() * (p.alpha.real() < 0 ? -1 : 1);
  const double skew = std::min(0.6 * std::sqrt(std::abs(z_mean) / std::sqrt(terms)), 0.6);
  const double room = (p.acc == Type::f16 ? 0x1p9 : 0x1p18) / terms;
  const double steps = kind == DataKind::whole ? std::clamp(std::sqrt(room), 1.0, 8.0) : 0;
  const bool unfitted = kind == DataKind::whole && p.acc == Type::s32;
  Distribution &a = inputs_[uid::a], &b = inputs_[uid::b];
  for (int step = 0; step < 600; ++step) {
    const auto amplitude = [&](Type type) {
      if (!is_integer(type)) return std::pow(0.9, step);
      return (info(type).highest - info(type).lowest) * (p.acc == Type::s32 ? std::pow(0.9, step) : 1);
    };
    a = spread(p.type_a, p.zero_a, skew * amplitude(p.type_a) / (is_integer(p.type_a) ? 2 : 1), amplitude(p.type_a),
               steps);
    b = spread(p.type_b, p.zero_b, 0, amplitude(p.type_b), steps);
    const double wanted = z_mean * std::sqrt(a.mean_square() * b.mean_square() / terms),
                 most = std::max(-b.low, b.high) / 2;
    if (skew > 0 && a.mean() != 0)
      b = spread(p.type_b, p.zero_b, std::clamp(wanted / a.mean(), -most, most), amplitude(p.type_b), steps);
    // Kernels are timed on this data. Some are slower on large integer weights, which networks seldom have.
    if (p.acc == Type::s32) b = at_most_half(b, full_range(p.type_b, p.zero_b));
    if (unfitted) a = full_range(p.type_a, p.zero_a), b = full_range(p.type_b, p.zero_b);
    const double mean = alpha * terms * std::abs(a.mean() * b.mean());
    const double deviation = alpha * std::sqrt(terms * a.mean_square() * b.mean_square());
    magnitude_ = alpha == 0 ? 1 : std::hypot(mean, deviation);
    if (unfitted || mean + 1.8 * deviation <= window.reach()) return;
  }
}

bool ProductInputs::prove_exact() const {
  const Problem& p = problem_;
  const Distribution &a = inputs_[uid::a], &b = inputs_[uid::b];
  double unit = a.unit * b.unit, largest = double(p.terms() * p.parts()) * a.largest() * b.largest();
  if (p.has_grouped_weights()) unit *= inputs_[uid::group_scale].unit, largest *= 2;
  if (unit == 0 || !p.act.profile().is_clamp || p.zero_inner) return false;
  if (p.acc != Type::s32 && largest / unit > std::exp2(info(p.acc).precision)) return false;
  for (const auto& [each, type] : {std::pair{a, p.type_a}, {b, p.type_b}}) {
    if (info(type).part == Type::f16 && each.unit < 0x1p-14) return false;
  }
  unit *= unit_of(p.alpha) * (p.scale ? inputs_[uid::scale].unit : 1);
  largest *= std::abs(p.alpha) * (p.scale ? 1.5 * p.parts() : 1);
  if (p.bias) unit = std::min(unit, inputs_[uid::bias].unit), largest += inputs_[uid::bias].largest();
  if (p.beta != 0.0) {
    unit = std::min(unit, inputs_[uid::c].unit * unit_of(p.beta));
    largest += 2 * inputs_[uid::c].largest() * std::abs(p.beta);
  }
  const double scaled = p.out_scale == 0 ? 1 : std::abs(p.out_scale) / unit_of(p.out_scale);
  const bool wide = p.acc == Type::f64 || (p.acc == Type::s32 && p.type_d == Type::s32);
  for (const Pointwise& function : p.act.functions()) {
    for (const double bound : function.parameters()) {
      if (std::isfinite(bound)) unit = std::min(unit, unit_of(bound)), largest = std::max(largest, std::abs(bound));
    }
  }
  return unit > 0x1p-100 && largest / unit * scaled <= (wide ? 0x1p53 : 0x1p24);
}

// Each element is changed according to its index along the reduction axis. At even indices the weights become nearly
// constant, and at odd ones the activations. At every sixteenth index the activations become tiny, and every sixteenth
// column of the weights becomes large by the same factor. No scaling of rows, columns or indices can then bring all the
// elements to one magnitude.
void ProductInputs::skew(const Tensor& tensor, int64_t id, std::byte* data, const ParallelFor& parallel_for) const {
  constexpr int64_t kScaledEvery = 16;
  const Problem& p = problem_;
  const bool activations = id == layout_.activations;
  const bool along_line = activations ? layout_.activations_reduce_channels : layout_.weights_reduce_channels;
  const bool half = p.type_a == Type::f16 || p.type_b == Type::f16;
  const double scale = half ? 0x1p4 : 0x1p13, mean = std::sqrt(inputs_[id].mean_square());
  for_each_line(tensor, parallel_for, [&](const Point& line) {
    const int64_t across = layout_.other_dim == Tensor::kOuter ? line.outer : line.at[2];
    const int64_t start = offset_of(tensor, line.outer, line.at);
    for (int64_t channel = 0, channels = tensor.channels(); channel < channels; ++channel) {
      const int64_t term = (along_line ? channel : across) % layout_.depth, column = along_line ? across : channel;
      const int64_t at = start + tensor.channel_offset(channel);
      double value = load_part(tensor.type, data, at);
      if (term % 2 == (activations ? 1 : 0)) value = mean + value / 16;
      if (term % kScaledEvery == 3) value *= activations ? 1 / scale : column % kScaledEvery == 0 ? scale : 1;
      store_part(tensor.type, data, at, value);
    }
  });
}

// The extreme values lie far apart and in different channels. In all but the smallest problems, each of them then
// reaches some outputs that no other one does.
void ProductInputs::plant_extremes(const Tensor& tensor, std::byte* data) const {
  std::vector<double> values{huge_, NAN};
  // Vendors' engines are allowed to make NaN of an infinity in these two functions.
  if (problem_.act != Activation::silu && problem_.act != Activation::gelu)
    values.insert(values.begin() + 1, {HUGE_VAL, -HUGE_VAL});
  const Spatial sizes{tensor.dims[1].extent, tensor.dims[2].extent, tensor.dims[3].extent};
  const int64_t lines = tensor.elements() / tensor.channels();
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const Point line = point_of(lines * (2 * i + 1) / 9, sizes);
    const int64_t channel = std::max<int64_t>(tensor.channels() - 1 - i, 0);
    store_part(tensor.type, data, offset_of(tensor, line.outer, line.at) + tensor.channel_offset(channel), values[i]);
  }
}

void ProductInputs::fill(const Problem& sized, int64_t id, std::byte* data, const ParallelFor& parallel_for) const {
  const Tensor tensor = tensor_of(sized, id);
  const Distribution each = inputs_[id];
  const int64_t parts = info(tensor.type).parts;
  const uint64_t stream = scrambled((uint64_t(kind_) + 1) << 8U | uint64_t(id));
  const auto fill_run = [&](int64_t first, int64_t count) {
    for (int64_t i = first * parts; i < (first + count) * parts; ++i) {
      const uint64_t random = scrambled(stream + uint64_t(i));
      double value = each.low + (each.high - each.low) * double(int64_t(random >> 16U)) * 0x1p-48;
      if (each.unit > 0)
        value = std::floor(value / each.unit + double(int64_t(random & 0xFFFFU)) * 0x1p-16) * each.unit;
      store_part(tensor.type, data, i, value + each.zero);
    }
  };
  constexpr int64_t kPiece = 1 << 16;
  if (tensor.span() != tensor.elements()) {
    for_each_run(tensor, fill_run);
  } else {
    parallel_for(ceil_div(tensor.span(), kPiece),
                 [&](int64_t piece) { fill_run(piece * kPiece, block_of(tensor.span(), kPiece, piece).size()); });
  }
  if (kind_ == DataKind::skewed && (id == uid::a || id == uid::b)) skew(tensor, id, data, parallel_for);
  if (kind_ == DataKind::extreme && id == layout_.activations) plant_extremes(tensor, data);
}

}  // namespace

bool ProductDefinition::suits(const Problem& p, DataKind kind) const {
  if (kind == DataKind::real || kind == DataKind::whole) return true;
  const bool has_real_weights = !is_integer(p.type_b) || (p.has_grouped_weights() && kind == DataKind::extreme);
  if (is_integer(p.type_a) || !has_real_weights || p.parts() > 1 || p.alpha == 0.0 || p.flops() == 0) return false;
  if (tensor_of(p, uid::a).overlaps_itself() || tensor_of(p, uid::b).overlaps_itself()) return false;
  return kind == DataKind::skewed || !is_integer(p.type_d);
}

std::unique_ptr<TestInputs> ProductDefinition::test_inputs(const Problem& problem, DataKind kind) const {
  return std::make_unique<ProductInputs>(problem, sum_layout(problem), kind);
}

}  // namespace hone::impl
