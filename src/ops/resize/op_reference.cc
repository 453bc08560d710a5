// The reference of resizing.
#include <algorithm>

#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

struct ResizeTap {
  int64_t index;
  double weight;
};

// Where in the input an output lies. Without scales there is one division, so that a tie stays a tie.
double resize_source(const Resampling& how, size_t axis, double position, double inputs, double outputs) {
  using Coordinates = Resampling::Coordinates;
  if (how.coordinates == Coordinates::align_corners) return outputs == 1 ? 0 : position * (inputs - 1) / (outputs - 1);
  if (how.coordinates == Coordinates::pytorch_half_pixel && outputs == 1) return 0;
  const double half = how.coordinates == Coordinates::asymmetric ? 0 : 0.5;
  if (!how.scales.empty()) return (position + half) / how.scales[axis] - half;
  return ((position + half) * inputs - half * outputs) / outputs;
}

double nearest_index(Resampling::Rounding rounding, double source) {
  using Rounding = Resampling::Rounding;
  if (rounding == Rounding::half_down) return std::ceil(source - 0.5);
  if (rounding == Rounding::half_up) return std::floor(source + 0.5);
  return rounding == Rounding::floor ? std::floor(source) : std::ceil(source);
}

// Keys's kernel.
double cubic_weight(double a, double distance) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return (((distance - 5) * distance + 8) * distance - 4) * a;
}

// Beyond the image, its edge repeats.
std::vector<ResizeTap> resize_taps(const Resampling& how, double source, int64_t inputs) {
  const auto inside = [&](double index) { return int64_t(std::clamp(index, 0.0, double(inputs - 1))); };
  if (how.mode == Resampling::Mode::nearest) return {{inside(nearest_index(how.rounding, source)), 1}};
  const int reach = how.mode == Resampling::Mode::linear ? 1 : 2;
  std::vector<ResizeTap> taps;
  for (int i = 1 - reach; i <= reach; ++i) {
    const double index = std::floor(source) + i, distance = std::abs(source - index);
    taps.push_back({inside(index), reach == 1 ? 1 - distance : cubic_weight(how.cubic_a, distance)});
  }
  return taps;
}

Array resized_along(const Array& x, size_t axis, int64_t outputs, const Resampling& how) {
  Array y{x.type, x.extents};
  y.extents[axis] = outputs;
  y.elements.resize(y.count_from(0));
  const Arithmetic inside = Arithmetic::inside(x.type);
  y.fill([&](Indices index) {
    const double source = resize_source(how, axis - 2, double(index[axis]), double(x.extents[axis]), double(outputs));
    ProductSum sum;
    for (const ResizeTap& tap : resize_taps(how, source, x.extents[axis])) {
      index[axis] = tap.index;
      const Element& value = x.at(index);
      if (how.mode == Resampling::Mode::nearest) return value;
      // A weight follows from a rounded position. Those of a repeated edge may be joined, whatever their signs.
      const Element weight = Element{.value = tap.weight}.widened(8 * inside.unit() * (1 + std::abs(source)));
      const bool is_edge = tap.index == 0 || tap.index == x.extents[axis] - 1;
      const bool is_open = !value.is_finite() && is_edge && how.mode == Resampling::Mode::cubic;
      sum.add(is_open ? Element::undecided(value.value) : value, weight);
    }
    return sum.total(x.type);
  });
  return y;
}

struct ResizeOpReference final : OpReference<ResizeOp> {
  void compute(const ResizeOp& op, const ReferenceCall& call) const override {
    Array& y = call.output();
    Array x = call.input();
    for (size_t axis = 2; axis < x.rank(); ++axis) x = resized_along(x, axis, y.extents[axis], op.resampling);
    y.fill([&](const Indices& index) { return Arithmetic(y.type).rounded(x.at(index)); });
  }

  std::optional<DataNeed> need(const ResizeOp& /*op*/, const NeedQuery& query) const override {
    return query.of_output;
  }
};

constexpr ResizeOpReference kResizeOpReference;

}  // namespace

const OpReference<ResizeOp>& op_reference(const ResizeOp& /*op*/) { return kResizeOpReference; }

}  // namespace hone::impl
