// The rules that tie a matrix product's keys to each other.
#include <algorithm>
#include <utility>

#include "base/fail.h"
#include "ops/matmul/groups.h"
#include "ops/matmul/matmul.h"
#include "ops/strides.h"
#include "ops/tensors.h"

namespace hone::impl {
namespace {

void check_matrix_sizes(const Problem& p) {
  const GemmShape& g = p.gemm;
  const auto check = [&](std::string_view what, int64_t rows, int64_t columns, Order order, int64_t ld,
                         int64_t stride) {
    if (order == Order::col) std::swap(rows, columns);
    require_countable(what, {g.batch, rows, std::max(columns, ld)});
    require_countable(what, {g.batch, stride});
  };
  check("A", g.m, g.k, g.a, p.lda, g.stride_a);
  check("B", g.k, g.n, g.b, p.ldb, g.stride_b);
  check("D", g.m, g.n, g.d, p.ldd, g.stride_d);
}

void check_batch_strides(Problem& p) {
  const auto drop_if_dense = [&](int64_t id, int64_t& stride) {
    const int64_t given = std::exchange(stride, kDense);
    if (p.gemm.batch > 1 && given != tensor_of(p, id).dims[Tensor::kOuter].stride) stride = given;
  };
  drop_if_dense(uid::a, p.gemm.stride_a);
  drop_if_dense(uid::b, p.gemm.stride_b);
  drop_if_dense(uid::d, p.gemm.stride_d);
  // The matrices of D may follow each other or interleave, as attention heads do, but no two may share an element.
  const bool batch_shares_d = p.gemm.batch > 1 && p.gemm.stride_d == 0;
  if (p.gemm.m > 0 && (batch_shares_d || tensor_of(p, uid::d).overlaps_itself()))
    invalid("stride_d={}: the matrices of D overlap", p.gemm.stride_d);
}

}  // namespace

void MatmulDefinition::validate(Problem& problem) const {
  check_matrix_sizes(problem);
  for (const LeadingDimension& ld : kLeadingDimensions) validate_leading_dimension(problem, ld);
  check_batch_strides(problem);
  validate_groups(problem);
}

}  // namespace hone::impl
