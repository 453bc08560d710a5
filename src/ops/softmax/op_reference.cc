// The reference of softmax.
#include <algorithm>

#include "ops/graph/reference.h"
#include "ops/softmax/line.h"

namespace hone::impl {
namespace {

struct SoftmaxOpReference final : OpReference<SoftmaxOp> {
  void compute(const SoftmaxOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    const size_t axis = axis_index(op.axis, x.rank());
    const int64_t length = x.extents[axis], step = x.count_from(axis + 1);
    std::vector<Element> line(length);
    for (int64_t number = 0; number < std::ssize(x.elements) / length; ++number) {
      const int64_t first = number / step * length * step + number % step;
      for (int64_t i = 0; i < length; ++i) line[i] = x.elements[first + i * step];
      softmax_of_line(line, op.log, x.type);
      for (int64_t i = 0; i < length; ++i)
        call.output().elements[first + i * step] = Arithmetic(x.type).rounded(line[i]);
    }
  }

  std::optional<DataNeed> need(const SoftmaxOp& /*op*/, const NeedQuery& /*query*/) const override {
    return std::nullopt;
  }
};

constexpr SoftmaxOpReference kSoftmaxOpReference;

}  // namespace

const OpReference<SoftmaxOp>& op_reference(const SoftmaxOp& /*op*/) { return kSoftmaxOpReference; }

void softmax_of_line(std::span<Element> line, bool log, Type type) {
  const Arithmetic inside = Arithmetic::inside(type);
  // Any shift gives the same result, so this one has no error.
  Element shift{.value = -HUGE_VAL};
  for (const Element& x : line) shift.value = std::max(shift.value, x.value);
  ProductSum sum;
  for (Element& x : line) {
    x = inside.sub(x, shift);
    sum.add(inside.exp(x));
  }
  const Element total = sum.total(type);
  const Element logarithm = inside.approximate(propagated([](double p) { return std::log(p); }, total), 1);
  for (Element& x : line) x = log ? inside.sub(x, logarithm) : inside.div(inside.exp(x), total);
}

}  // namespace hone::impl
