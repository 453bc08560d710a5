// The references of the operations that move elements.
#include <algorithm>

#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

// What later operations need of the elements, the input must have.
template <class Kind>
class MovingReference : public OpReference<Kind> {
 public:
  std::optional<DataNeed> need(const Kind& /*op*/, const NeedQuery& query) const final { return query.of_output; }

 protected:
  ~MovingReference() = default;
};

struct ReshapeOpReference final : MovingReference<ReshapeOp> {
  void compute(const ReshapeOp& /*op*/, const ReferenceCall& call) const override {
    call.output().elements = call.input().elements;
  }
};

struct TransposeOpReference final : MovingReference<TransposeOp> {
  void compute(const TransposeOp& op, const ReferenceCall& call) const override {
    const size_t rank = call.input().rank();
    Indices source(rank);
    call.output().fill([&](const Indices& index) {
      for (size_t axis = 0; axis < rank; ++axis)
        source[op.order.empty() ? rank - 1 - axis : axis_index(op.order[axis], rank)] = index[axis];
      return call.input().at(source);
    });
  }
};

struct BroadcastOpReference final : MovingReference<BroadcastOp> {
  void compute(const BroadcastOp& /*op*/, const ReferenceCall& call) const override {
    call.output().fill([&](const Indices& index) { return call.input().at(index); });
  }
};

struct SliceOpReference final : MovingReference<SliceOp> {
  void compute(const SliceOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    const size_t axis = axis_index(op.axis, x.rank());
    int64_t first = op.step > 0 ? 0 : x.extents[axis] - 1;
    if (op.begin) first = op.begin->at(call.sizes);
    if (first < 0) first += x.extents[axis];
    first = std::clamp<int64_t>(first, 0, x.extents[axis] - 1);
    call.output().fill([&](Indices index) {
      index[axis] = first + index[axis] * op.step;
      return x.at(index);
    });
  }
};

struct SplitOpReference final : MovingReference<SplitOp> {
  void compute(const SplitOp& op, const ReferenceCall& call) const override {
    const size_t axis = axis_index(op.axis, call.input().rank());
    int64_t first = 0;
    for (Array& part : call.outputs) {
      part.fill([&](Indices index) {
        index[axis] += first;
        return call.input().at(index);
      });
      first += part.extents[axis];
    }
  }
};

struct ConcatOpReference final : MovingReference<ConcatOp> {
  void compute(const ConcatOp& op, const ReferenceCall& call) const override {
    const size_t axis = axis_index(op.axis, call.input().rank());
    int64_t first = 0;
    for (const Array* part : call.inputs) {
      for_each_index(part->extents, [&](const Indices& index) {
        Indices target = index;
        target[axis] += first;
        call.output().at(target) = part->at(index);
      });
      first += part->extents[axis];
    }
  }
};

struct PadOpReference final : MovingReference<PadOp> {
  void compute(const PadOp& op, const ReferenceCall& call) const override {
    const Array& x = call.input();
    const Indices before = evaluate(op.before, call.sizes);
    Element value = load_element(x.type, scalar_literal(x.type, op.value).bytes.data(), 0);
    if (!is_integer(x.type)) value = Arithmetic(x.type).rounded(value);
    call.output().fill([&](Indices index) {
      for (size_t axis = 0; axis < index.size(); ++axis) {
        const int64_t at = index[axis] - before[axis], last = x.extents[axis] - 1;
        if ((at < 0 || at > last) && op.mode == PadOp::Mode::constant) return value;
        index[axis] =
            op.mode == PadOp::Mode::edge ? std::clamp<int64_t>(at, 0, last) : last - std::abs(last - std::abs(at));
      }
      return x.at(index);
    });
  }
};

constexpr ReshapeOpReference kReshapeOpReference;
constexpr TransposeOpReference kTransposeOpReference;
constexpr BroadcastOpReference kBroadcastOpReference;
constexpr SliceOpReference kSliceOpReference;
constexpr SplitOpReference kSplitOpReference;
constexpr ConcatOpReference kConcatOpReference;
constexpr PadOpReference kPadOpReference;

}  // namespace

const OpReference<ReshapeOp>& op_reference(const ReshapeOp& /*op*/) { return kReshapeOpReference; }
const OpReference<TransposeOp>& op_reference(const TransposeOp& /*op*/) { return kTransposeOpReference; }
const OpReference<BroadcastOp>& op_reference(const BroadcastOp& /*op*/) { return kBroadcastOpReference; }
const OpReference<SliceOp>& op_reference(const SliceOp& /*op*/) { return kSliceOpReference; }
const OpReference<SplitOp>& op_reference(const SplitOp& /*op*/) { return kSplitOpReference; }
const OpReference<ConcatOp>& op_reference(const ConcatOp& /*op*/) { return kConcatOpReference; }
const OpReference<PadOp>& op_reference(const PadOp& /*op*/) { return kPadOpReference; }

}  // namespace hone::impl
