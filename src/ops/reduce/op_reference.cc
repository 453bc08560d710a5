// The reference of the reductions.
#include <algorithm>

#include "ops/graph/reference.h"
#include "ops/reduce/line.h"

namespace hone::impl {
namespace {

Element integer_reduction(Reduction kind, std::span<const Element> elements, Type type) {
  const int64_t highest = type == Type::s64 ? INT64_MAX : int64_t(info(type).highest);
  int64_t result = kind == Reduction::max   ? int64_t(info(type).lowest)
                   : kind == Reduction::min ? highest
                                            : int64_t(kind == Reduction::product);
  bool is_exact = true;
  for (const Element& x : elements) {
    is_exact = is_exact && x.error == 0;
    if (kind == Reduction::max) result = std::max(result, x.whole);
    if (kind == Reduction::min) result = std::min(result, x.whole);
    if (kind == Reduction::sum) result = int64_t(uint64_t(result) + uint64_t(x.whole));
    if (kind == Reduction::product) result = int64_t(uint64_t(result) * uint64_t(x.whole));
  }
  const Element total = wrapped(type, result);
  return is_exact ? total : total.widened(HUGE_VAL);
}

Element real_product(std::span<const Element> elements, const Arithmetic& inside) {
  Element total{.value = 1};
  // In some order, these are the largest and the smallest partial product.
  double largest = 1, smallest = 1;
  for (const Element& x : elements) {
    total = inside.mul(total, x);
    if (x.is_finite() && (x.value != 0 || x.error != 0))
      (std::abs(x.value) > 1 ? largest : smallest) *= std::abs(x.value);
  }
  return 2 * largest > inside.highest() || smallest < 2 * inside.smallest() ? Element::undecided(total.value) : total;
}

struct ReduceOpReference final : OpReference<ReduceOp> {
  void compute(const ReduceOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    Array& y = call.output();
    Array kept{.extents = op.axes.empty() ? Indices(x.rank(), 1) : x.extents};
    for (const int64_t axis : op.axes) kept.extents[axis_index(axis, x.rank())] = 1;
    std::vector<std::vector<Element>> sets(y.elements.size());
    for_each_index(x.extents, [&](const Indices& index) { sets[kept.place_of(index)].push_back(x.at(index)); });
    for (size_t i = 0; i < sets.size(); ++i) {
      const Element result = reduction_of(op.kind, sets[i], x.type);
      y.elements[i] = is_integer(x.type) ? result : Arithmetic(x.type).rounded(result);
    }
  }

  std::optional<DataNeed> need(const ReduceOp& op, const NeedQuery& query) const override {
    if (op.kind == Reduction::product) return DataNeed{0.6, 1.5};
    return op.kind == Reduction::sum ? std::nullopt : query.of_output;
  }
};

constexpr ReduceOpReference kReduceOpReference;

}  // namespace

const OpReference<ReduceOp>& op_reference(const ReduceOp& /*op*/) { return kReduceOpReference; }

Element reduction_of(Reduction kind, std::span<const Element> elements, Type type) {
  if (is_integer(type)) return integer_reduction(kind, elements, type);
  const Arithmetic inside = Arithmetic::inside(type);
  if (kind == Reduction::product) return real_product(elements, inside);
  if (kind == Reduction::max || kind == Reduction::min) {
    Element best{.value = kind == Reduction::max ? -HUGE_VAL : HUGE_VAL};
    for (const Element& x : elements) best = kind == Reduction::max ? greatest(best, x) : least(best, x);
    return best;
  }
  ProductSum sum;
  for (const Element& x : elements) sum.add(x);
  if (kind == Reduction::sum) return sum.total(type);
  return elements.empty() ? Element{.value = std::nan("")}
                          : inside.div(sum.total(type), {.value = double(elements.size())});
}

}  // namespace hone::impl
