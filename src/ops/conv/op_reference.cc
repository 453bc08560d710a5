// The references of a convolution in a graph, and of the gradient of its filter.
#include <algorithm>

#include "ops/graph/reference.h"
#include "ops/graph/window_rule.h"

namespace hone::impl {
namespace {

// Where a tap of the filter meets the image, as places within one channel of each.
struct ConvTap {
  int64_t in_image, in_filter;
};

// For each position of the output, the taps that do not fall into the padding.
std::vector<std::vector<ConvTap>> conv_taps(const ConvOp& op, const Array& x, const Array& filter, const Array& y) {
  std::vector<std::vector<ConvTap>> all;
  for_each_index(std::span(y.extents).subspan(2), [&](const Indices& position) {
    std::vector<ConvTap>& taps = all.emplace_back();
    int64_t in_filter = -1;
    for_each_index(std::span(filter.extents).subspan(2), [&](const Indices& tap) {
      ++in_filter;
      int64_t in_image = 0;
      for (size_t axis = 0; axis < tap.size(); ++axis) {
        const int64_t stride = on_axis(op.window.stride, axis);
        const int64_t shift = tap[axis] * on_axis(op.window.dilation, axis) - on_axis(op.window.pad, axis);
        if (op.transposed && (position[axis] - shift) % stride != 0) return;
        const int64_t at = op.transposed ? (position[axis] - shift) / stride : position[axis] * stride + shift;
        if (at < 0 || at >= x.extents[2 + axis]) return;
        in_image = in_image * x.extents[2 + axis] + at;
      }
      taps.push_back({in_image, in_filter});
    });
  });
  return all;
}

// The Winograd engine may be off by several times the typical error at the corners of its tiles.
constexpr double kConvWorstOverTypical = 4;

struct ConvOpReference final : OpReference<ConvOp> {
  void compute(const ConvOp& op, const ReferenceCall& call) const override {
    const Array &x = call.input(0), &filter = call.input(1);
    Array& y = call.output();
    const std::vector<std::vector<ConvTap>> taps = conv_taps(op, x, filter, y);
    const int64_t outputs = y.extents[1] / op.groups, inputs = x.extents[1] / op.groups;
    const int64_t image_size = x.count_from(2), filter_size = filter.count_from(2);
    call.parallel_for(y.extents[0] * y.extents[1], [&](int64_t plane) {
      const int64_t n = plane / y.extents[1], k = plane % y.extents[1], group = k / outputs;
      std::vector<ProductSum> sums(taps.size());
      bool is_filter_finite = true;
      for (int64_t c = 0; c < inputs; ++c) {
        const Element* image = &x.elements[(n * x.extents[1] + group * inputs + c) * image_size];
        const int64_t slice = op.transposed ? (group * inputs + c) * outputs + k % outputs : k * inputs + c;
        const Element* weights = &filter.elements[slice * filter_size];
        is_filter_finite =
            is_filter_finite && std::all_of(weights, weights + filter_size, std::mem_fn(&Element::is_finite));
        for (size_t i = 0; i < sums.size(); ++i) {
          for (const ConvTap& tap : taps[i]) sums[i].add(image[tap.in_image], weights[tap.in_filter]);
        }
      }
      // An output's error may follow the terms of its neighbours.
      double magnitude = 0;
      for (ProductSum& sum : sums) {
        if (call.inputs.size() == 3) sum.add(call.input(2).elements[k]);
        magnitude = std::max(magnitude, sum.magnitude());
      }
      for (size_t i = 0; i < sums.size(); ++i) {
        const Element total = sums[i].stored_total(y.type, kConvWorstOverTypical * magnitude);
        // The padding's zeros may or may not be multiplied.
        const bool is_decided = is_filter_finite || std::ssize(taps[i]) == filter_size;
        y.elements[plane * sums.size() + i] = is_decided ? total : Element::undecided(total.value);
      }
    });
  }

  std::optional<DataNeed> need(const ConvOp& op, const NeedQuery& query) const override {
    if (query.input == 0) return std::nullopt;
    if (query.input == 2) return DataNeed::within(0.5);
    const std::vector<int64_t>& filter = query.extents[1];
    const int64_t fan_in =
        element_count(std::span(filter).subspan(2)) * (op.transposed ? filter[0] / op.groups : filter[1]);
    // He's scale, which keeps the size of the activations through a stack of ReLUs.
    return DataNeed::within(std::sqrt(6 / double(fan_in)));
  }
};

struct FilterGradientReference final : OpReference<FilterGradientOp> {
  void compute(const FilterGradientOp& op, const ReferenceCall& call) const override {
    const Array &x = call.input(0), &gradient = call.input(1);
    Array& filter = call.output();
    const std::vector<std::vector<ConvTap>> taps = conv_taps({op.window, op.groups}, x, filter, gradient);
    const int64_t outputs = filter.extents[0] / op.groups, inputs = filter.extents[1];
    call.parallel_for(filter.extents[0] * inputs, [&](int64_t slice) {
      const int64_t k = slice / inputs, c = k / outputs * inputs + slice % inputs;
      std::vector<ProductSum> sums(filter.count_from(2));
      bool is_decided = true;
      for (int64_t n = 0; n < x.extents[0]; ++n) {
        const Element* image = &x.elements[(n * x.extents[1] + c) * x.count_from(2)];
        const Element* factors = &gradient.elements[(n * gradient.extents[1] + k) * taps.size()];
        for (size_t i = 0; i < taps.size(); ++i) {
          // The padding's zeros may or may not be multiplied.
          is_decided = is_decided && (factors[i].is_finite() || taps[i].size() == sums.size());
          for (const ConvTap& tap : taps[i]) sums[tap.in_filter].add(image[tap.in_image], factors[i]);
        }
      }
      const double magnitude = std::ranges::max_element(sums, {}, &ProductSum::magnitude)->magnitude();
      for (size_t i = 0; i < sums.size(); ++i) {
        const Element total = sums[i].stored_total(filter.type, kConvWorstOverTypical * magnitude);
        filter.elements[slice * sums.size() + i] = is_decided ? total : Element::undecided(total.value);
      }
    });
  }

  std::optional<DataNeed> need(const FilterGradientOp& /*op*/, const NeedQuery& /*query*/) const override {
    return std::nullopt;
  }
};

constexpr ConvOpReference kConvOpReference;
constexpr FilterGradientReference kFilterGradientReference;

}  // namespace

const OpReference<ConvOp>& op_reference(const ConvOp& /*op*/) { return kConvOpReference; }
const OpReference<FilterGradientOp>& op_reference(const FilterGradientOp& /*op*/) { return kFilterGradientReference; }

}  // namespace hone::impl
