// The reference's sums for a matrix product.
#include <vector>

#include "ops/matmul/groups.h"
#include "ops/matmul/matmul.h"
#include "ops/point.h"
#include "ops/reference_sums.h"

namespace hone::impl {

void MatmulDefinition::compute_sums(const ReferenceSums& reference) const {
  const GemmShape& s = reference.problem.gemm;
  if (s.group > 0) return compute_grouped_sums(reference);
  reference.for_each_block(s.batch, s.m, s.n, [&](int64_t matrix, Range rows, Range columns) {
    BlockSums sums = reference.start_block(rows, columns, [&](int64_t j) { return reference.b.channel_offset(j); });
    std::vector<BlockSums::Row> listed;
    for (int64_t r = rows.begin; r < rows.end; ++r)
      listed.push_back({r - rows.begin, offset_of(reference.a, matrix, {0, 0, r})});
    std::vector<BlockSums::Term> products;
    for (int64_t k = 0; k < s.k; ++k) {
      products.push_back({reference.a.channel_offset(k), offset_of(reference.b, matrix, {0, 0, k})});
      if (products.size() == ReferenceSums::kTermsAtOnce || k + 1 == s.k) reference.add(sums, listed, products);
    }
    reference.finish(sums, rows, columns, [&](int64_t r) { return offset_of(reference.d, matrix, {0, 0, r}); });
  });
}

}  // namespace hone::impl
