// The references of the operations on quantised numbers.
#include <algorithm>

#include "ops/graph/reference.h"
#include "ops/matmul/groups.h"

namespace hone::impl {
namespace {

// A fused kernel may scale an integer and its zero point separately. This much of the zero point may then be lost.
constexpr double kZeroPointError = 0x1p-22;

std::optional<DataNeed> need_of_scale(const NeedQuery& query) {
  return query.input == 1 ? std::optional(DataNeed{0.05, 0.3, true}) : std::nullopt;
}

struct QuantizeReference final : OpReference<QuantizeOp> {
  void compute(const QuantizeOp& /*op*/, const ReferenceCall& call) const override {
    const TypeInfo& type = info(call.output().type);
    const Arithmetic f32(Type::f32);
    call.output().fill([&](const Indices& index) {
      const Element &x = call.input(0).at(index), &zero = call.input(2).at(index);
      const auto code = [&](double steps) {
        return std::clamp(std::nearbyint(steps) + zero.value, type.lowest, type.highest);
      };
      // The inverse of the scale may have been folded into other factors.
      const Element quotient = f32.inexact(f32.div(x, call.input(1).at(index)), 4);
      Element y = std::isnan(quotient.value) ? Element::undecided(0) : propagated(code, quotient);
      y.typical = y.error = std::min(y.error + zero.error, type.highest - type.lowest);
      y.whole = int64_t(y.value);
      return y;
    });
  }

  std::optional<DataNeed> need(const QuantizeOp& /*op*/, const NeedQuery& query) const override {
    return need_of_scale(query);
  }
};

struct DequantizeReference final : OpReference<DequantizeOp> {
  void compute(const DequantizeOp& /*op*/, const ReferenceCall& call) const override {
    const Arithmetic f32(Type::f32);
    call.output().fill([&](const Indices& index) {
      const Element& zero = call.input(2).at(index);
      const Element centred = f32.sub(call.input(0).at(index), zero).widened(kZeroPointError * std::abs(zero.value));
      return f32.rounded(f32.mul(centred, call.input(1).at(index)));
    });
  }

  std::optional<DataNeed> need(const DequantizeOp& /*op*/, const NeedQuery& query) const override {
    return need_of_scale(query);
  }
};

// The product of reals in f64, which holds these sums exactly.
template <class Real>
void compute_integer_product(const Real& real, int64_t zero_b, int64_t terms, const ReferenceCall& call) {
  const auto centred = [](Array array, const Element& zero) {
    array.type = Type::f64;
    for (Element& each : array.elements) each = propagated(std::minus<>(), each, zero);
    return array;
  };
  const Element& zero_a = call.input(2).elements[0];
  const Array a = centred(call.input(0), zero_a), b = centred(call.input(1), Element::integer(zero_b));
  Array& y = call.output();
  y.type = Type::f64;
  op_reference(real).compute(real, {{&a, &b}, call.outputs, call.sizes, call.parallel_for});
  y.type = Type::s32;
  double largest_weight = 0;
  for (const Element& each : b.elements) largest_weight = std::max(largest_weight, std::abs(each.value));
  for (Element& sum : y.elements) {
    const Element real_sum = sum;
    sum = wrapped(Type::s32, uint64_t(int64_t(real_sum.value)));
    sum.typical = kZeroPointError * std::abs(zero_a.value) * double(terms) * largest_weight;
    if (real_sum.error >= 0.5) sum.error = real_sum.error + sum.typical, sum.typical += real_sum.typical;
  }
}

struct IntegerConvReference final : OpReference<IntegerConvOp> {
  void compute(const IntegerConvOp& op, const ReferenceCall& call) const override {
    compute_integer_product(ConvOp{op.window, op.groups}, op.zero_b, call.input(1).count_from(1), call);
  }
  std::optional<DataNeed> need(const IntegerConvOp& /*op*/, const NeedQuery& /*query*/) const override { return {}; }
};

struct IntegerMatmulReference final : OpReference<IntegerMatmulOp> {
  void compute(const IntegerMatmulOp& op, const ReferenceCall& call) const override {
    compute_integer_product(MatmulOp{}, op.zero_b, call.input().extents.back(), call);
  }
  std::optional<DataNeed> need(const IntegerMatmulOp& /*op*/, const NeedQuery& /*query*/) const override { return {}; }
};

// Each element may move by half a step of its block.
void allow_int8(std::span<Element> block) {
  double largest = 0;
  for (const Element& each : block)
    largest = std::max(largest, each.is_finite() ? std::abs(each.value) + each.error : HUGE_VAL);
  for (Element& each : block)
    each = largest == HUGE_VAL ? Element::undecided(each.value)
                               : each.widened(0.501 * largest / kLargestCode + kLeastInBlock);
}

struct GroupedMatmulReference final : OpReference<GroupedMatmulOp> {
  void compute(const GroupedMatmulOp& op, const ReferenceCall& call) const override {
    Array a = call.input();
    const Array& codes = call.input(1);
    const int64_t k = a.extents.back(), n = codes.extents[0];
    const Arithmetic f32(Type::f32);
    Array weights{a.type, {k, n}, std::vector<Element>(k * n)};
    weights.fill([&](const Indices& index) {
      const int64_t bit = index[0] * op.bits;
      const Element& byte = codes.at(Indices{index[1], bit / 8});
      const Element code = Element::integer((byte.whole >> bit % 8 & ((1 << op.bits) - 1)) - op.zero);
      const Indices group{index[1], index[0] / op.group};
      const Element scaled = f32.mul(code.widened(byte.error > 0 ? HUGE_VAL : 0), call.input(2).at(group));
      return call.inputs.size() > 3 ? f32.add(scaled, call.input(3).at(group)) : scaled;
    });
    for (size_t row = 0; op.int8 && row < a.elements.size(); row += k) {
      for (int64_t first = 0; first < k; first += kLongestInt8Block)
        allow_int8(std::span(a.elements).subspan(row + first, std::min(kLongestInt8Block, k - first)));
    }
    op_reference(MatmulOp{}).compute({}, {{&a, &weights}, call.outputs, call.sizes, call.parallel_for});
  }

  std::optional<DataNeed> need(const GroupedMatmulOp& op, const NeedQuery& query) const override {
    if (query.input == 0) return std::nullopt;
    if (query.input == 1) return DataNeed{0, 255, true};
    const double size =
        std::ldexp(std::sqrt(3 / double(query.extents[0].back())), query.input == 2 ? 1 - int(op.bits) : 0);
    return DataNeed{-size, size, true};
  }
};

constexpr QuantizeReference kQuantizeReference;
constexpr DequantizeReference kDequantizeReference;
constexpr IntegerConvReference kIntegerConvReference;
constexpr IntegerMatmulReference kIntegerMatmulReference;
constexpr GroupedMatmulReference kGroupedMatmulReference;

}  // namespace

const OpReference<QuantizeOp>& op_reference(const QuantizeOp& /*op*/) { return kQuantizeReference; }
const OpReference<DequantizeOp>& op_reference(const DequantizeOp& /*op*/) { return kDequantizeReference; }
const OpReference<IntegerConvOp>& op_reference(const IntegerConvOp& /*op*/) { return kIntegerConvReference; }
const OpReference<IntegerMatmulOp>& op_reference(const IntegerMatmulOp& /*op*/) { return kIntegerMatmulReference; }
const OpReference<GroupedMatmulOp>& op_reference(const GroupedMatmulOp& /*op*/) { return kGroupedMatmulReference; }

}  // namespace hone::impl
