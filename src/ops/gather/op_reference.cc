// The reference of gathering.
#include "base/fail.h"
#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

struct GatherOpReference final : OpReference<GatherOp> {
  void compute(const GatherOp& op, const ReferenceCall& call) const override {
    const Array &data = call.input(0), &indices = call.input(1);
    const size_t axis = axis_index(op.axis, data.rank());
    const int64_t extent = data.extents[axis];
    call.output().fill([&](Indices index) {
      const Element chosen = indices.at(std::span(index).first(op.elements ? index.size() : axis + indices.rank()));
      if (chosen.error > 0) return Element::undecided(0);
      if (chosen.whole < -extent || chosen.whole >= extent)
        invalid("the index {} is out of range for a size of {}", chosen.whole, extent);
      const auto first = index.begin() + ptrdiff_t(axis);
      index.insert(index.erase(first, first + ptrdiff_t(op.elements ? 1 : indices.rank())),
                   chosen.whole < 0 ? chosen.whole + extent : chosen.whole);
      return data.at(index);
    });
  }

  std::optional<DataNeed> need(const GatherOp& op, const NeedQuery& query) const override {
    if (query.input == 0) return query.of_output;
    const auto extent = double(query.extents[0][axis_index(op.axis, query.extents[0].size())]);
    return DataNeed{-extent, extent - 1, true};
  }
};

constexpr GatherOpReference kGatherOpReference;

}  // namespace

const OpReference<GatherOp>& op_reference(const GatherOp& /*op*/) { return kGatherOpReference; }

}  // namespace hone::impl
