// The references of pooling.
#include "ops/graph/reference.h"
#include "ops/graph/window_rule.h"
#include "ops/reduce/line.h"

namespace hone::impl {
namespace {

struct PoolOpReference final : OpReference<PoolOp> {
  void compute(const PoolOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    Indices filter(x.rank() - 2);
    for (size_t axis = 0; axis < filter.size(); ++axis) filter[axis] = on_axis(op.filter, axis);
    call.output().fill([&](const Indices& index) {
      std::vector<Element> taps;
      Indices source = index;
      for_each_index(filter, [&](const Indices& tap) {
        bool in_image = true, in_padded_image = true;
        for (size_t axis = 0; axis < tap.size(); ++axis) {
          const int64_t at = index[2 + axis] * on_axis(op.window.stride, axis) +
                             tap[axis] * on_axis(op.window.dilation, axis) - on_axis(op.window.pad, axis);
          source[2 + axis] = at;
          in_image = in_image && at >= 0 && at < x.extents[2 + axis];
          in_padded_image = in_padded_image && at < x.extents[2 + axis] + on_axis(op.window.pad_end, axis);
        }
        if (in_image) {
          taps.push_back(x.at(source));
        } else if (in_padded_image && op.count_pad && op.kind == Pooling::average) {
          taps.emplace_back();
        }
      });
      if (op.kind == Pooling::max) return reduction_of(Reduction::max, taps, x.type);
      return taps.empty() ? Element{} : Arithmetic(x.type).rounded(reduction_of(Reduction::mean, taps, x.type));
    });
  }

  std::optional<DataNeed> need(const PoolOp& /*op*/, const NeedQuery& query) const override { return query.of_output; }
};

struct GlobalPoolOpReference final : OpReference<GlobalPoolOp> {
  void compute(const GlobalPoolOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    const Reduction kind = op.kind == Pooling::max ? Reduction::max : Reduction::mean;
    const auto size = size_t(x.count_from(2));
    for (size_t i = 0; i < call.output().elements.size(); ++i)
      call.output().elements[i] =
          Arithmetic(x.type).rounded(reduction_of(kind, std::span(x.elements).subspan(i * size, size), x.type));
  }

  std::optional<DataNeed> need(const GlobalPoolOp& /*op*/, const NeedQuery& query) const override {
    return query.of_output;
  }
};

constexpr PoolOpReference kPoolOpReference;
constexpr GlobalPoolOpReference kGlobalPoolOpReference;

}  // namespace

const OpReference<PoolOp>& op_reference(const PoolOp& /*op*/) { return kPoolOpReference; }
const OpReference<GlobalPoolOp>& op_reference(const GlobalPoolOp& /*op*/) { return kGlobalPoolOpReference; }

}  // namespace hone::impl
