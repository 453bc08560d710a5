// The references of the normalisations.
#include "ops/graph/reference.h"
#include "ops/reduce/line.h"

namespace hone::impl {
namespace {

// Each run of `length` elements, without its mean unless `rms`, over the root of its mean square plus epsilon.
Array normalized(const Array& x, int64_t length, bool rms, double epsilon) {
  const Arithmetic inside = Arithmetic::inside(x.type);
  Array y = x;
  std::vector<Element> squares(length);
  for (size_t first = 0; first < y.elements.size(); first += length) {
    const std::span set = std::span(y.elements).subspan(first, length);
    const Element mean = rms ? Element{} : reduction_of(Reduction::mean, set, x.type);
    for (int64_t i = 0; i < length; ++i) {
      set[i] = inside.sub(set[i], mean);
      squares[i] = inside.mul(set[i], set[i]);
    }
    const Element deviation =
        inside.sqrt(inside.add(reduction_of(Reduction::mean, squares, x.type), {.value = epsilon}));
    for (Element& each : set) each = inside.div(each, deviation);
  }
  return y;
}

// Applies the optional scale and bias, which parameter(input, index) looks up. They may be a step of their own.
template <class Parameter>
void scale_and_shift(const Array& x, const ReferenceCall& call, const Parameter& parameter) {
  const Arithmetic inside = Arithmetic::inside(x.type), stored(x.type);
  call.output().fill([&](const Indices& index) {
    Element y = x.at(index);
    if (call.inputs.size() > 1) y = inside.mul(stored.inexact(y), parameter(call.input(1), index));
    if (call.inputs.size() > 2) y = inside.add(y, parameter(call.input(2), index));
    return stored.rounded(y);
  });
}

// For x, a scale, a bias, a mean and a variance.
std::optional<DataNeed> norm_need(size_t input) {
  if (input == 0) return std::nullopt;
  return input == 1 ? DataNeed{0.5, 1.25} : input == 4 ? DataNeed{0.5, 2, true} : DataNeed::within(0.5);
}

struct LayerNormOpReference final : OpReference<LayerNormOp> {
  void compute(const LayerNormOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    scale_and_shift(normalized(x, x.count_from(axis_index(op.axis, x.rank())), op.rms, op.epsilon), call,
                    [](const Array& parameter, const Indices& index) { return parameter.at(index); });
  }

  std::optional<DataNeed> need(const LayerNormOp& /*op*/, const NeedQuery& query) const override {
    return norm_need(query.input);
  }
};

struct GroupNormOpReference final : OpReference<GroupNormOp> {
  void compute(const GroupNormOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    scale_and_shift(normalized(x, x.count_from(1) / op.groups, false, op.epsilon), call,
                    [](const Array& parameter, const Indices& index) { return parameter.elements[index[1]]; });
  }

  std::optional<DataNeed> need(const GroupNormOp& /*op*/, const NeedQuery& query) const override {
    return norm_need(query.input);
  }
};

struct BatchNormOpReference final : OpReference<BatchNormOp> {
  void compute(const BatchNormOp& op, const ReferenceCall& call) const override {
    // As x * factor + offset, which has the larger error of the two usual forms. Both may be stored in x's type.
    const Array& x = call.input();
    const Arithmetic stored(x.type);
    std::vector<Element> factors, offsets;
    for (int64_t c = 0; c < x.extents[1]; ++c) {
      const auto parameter = [&](size_t input) { return call.input(input).elements[c]; };
      const Arithmetic inside = Arithmetic::inside(x.type);
      factors.push_back(
          stored.inexact(inside.div(parameter(1), inside.sqrt(inside.add(parameter(4), {.value = op.epsilon})))));
      offsets.push_back(stored.sub(parameter(2), inside.mul(parameter(3), factors.back())));
    }
    call.output().fill([&](const Indices& index) {
      const Element &factor = factors[index[1]], &offset = offsets[index[1]];
      const Element y = stored.rounded(propagated(std::plus<>(), stored.mul(x.at(index), factor), offset));
      // With an infinite factor, the forms differ.
      return factor.is_finite() ? y : Element::undecided(y.value);
    });
  }

  std::optional<DataNeed> need(const BatchNormOp& /*op*/, const NeedQuery& query) const override {
    return norm_need(query.input);
  }
};

constexpr LayerNormOpReference kLayerNormOpReference;
constexpr GroupNormOpReference kGroupNormOpReference;
constexpr BatchNormOpReference kBatchNormOpReference;

}  // namespace

const OpReference<LayerNormOp>& op_reference(const LayerNormOp& /*op*/) { return kLayerNormOpReference; }
const OpReference<GroupNormOp>& op_reference(const GroupNormOp& /*op*/) { return kGroupNormOpReference; }
const OpReference<BatchNormOp>& op_reference(const BatchNormOp& /*op*/) { return kBatchNormOpReference; }

}  // namespace hone::impl
