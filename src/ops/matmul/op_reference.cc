// The reference of a matrix product in a graph.
#include <algorithm>

#include "ops/graph/reference.h"

namespace hone::impl {
namespace {

struct MatmulOpReference final : OpReference<MatmulOp> {
  void compute(const MatmulOp& /*op*/, const ReferenceCall& call) const override {
    const Array &a = call.input(0), &b = call.input(1);
    Array& y = call.output();
    const size_t a_axes = std::min<size_t>(a.rank(), 2), b_axes = std::min<size_t>(b.rank(), 2);
    const int64_t rows = a_axes == 2 ? a.extents[a.rank() - 2] : 1, columns = b_axes == 2 ? b.extents.back() : 1;
    const int64_t depth = a.extents.back();
    const auto batches_of = [](const Array& array, size_t axes) {
      return Array{.extents = {array.extents.begin(), array.extents.end() - ptrdiff_t(axes)}};
    };
    const Array a_batches = batches_of(a, a_axes), b_batches = batches_of(b, b_axes);
    Element* product = y.elements.data();
    for_each_index(batches_of(y, a_axes + b_axes - 2).extents, [&](const Indices& batch) {
      const Element* left = a.elements.data() + a_batches.place_of(batch) * rows * depth;
      const Element* right = b.elements.data() + b_batches.place_of(batch) * depth * columns;
      call.parallel_for(rows, [&](int64_t i) {
        std::vector<ProductSum> sums(columns);
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t j = 0; j < columns; ++j) sums[j].add(left[i * depth + k], right[k * columns + j]);
        }
        for (int64_t j = 0; j < columns; ++j) product[i * columns + j] = sums[j].stored_total(y.type);
      });
      product += rows * columns;
    });
  }

  std::optional<DataNeed> need(const MatmulOp& /*op*/, const NeedQuery& query) const override {
    if (query.input == 0) return std::nullopt;
    return DataNeed::within(std::sqrt(3 / double(std::max<int64_t>(query.extents[0].back(), 1))));
  }
};

constexpr MatmulOpReference kMatmulOpReference;

}  // namespace

const OpReference<MatmulOp>& op_reference(const MatmulOp& /*op*/) { return kMatmulOpReference; }

}  // namespace hone::impl
