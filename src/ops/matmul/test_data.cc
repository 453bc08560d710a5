// What test data and miniatures need to know of a matrix product.
#include "ops/matmul/matmul.h"

namespace hone::impl {

SumLayout MatmulDefinition::sum_layout(const Problem& problem) const {
  return {.activations = uid::a,
          .depth = problem.gemm.k,
          .activations_reduce_channels = true,
          .weights_reduce_channels = false,
          .other_dim = Tensor::kRow,
          .outputs_per_activation = problem.gemm.batch,  // The whole batch may share A.
          .columns = problem.gemm.n};
}

Repetitions MatmulDefinition::shrink(Problem& problem) const {
  GemmShape& s = problem.gemm;
  const RepeatedAxis batch = RepeatedAxis::shortened(s.batch), m = RepeatedAxis::shortened(s.m),
                     n = RepeatedAxis::shortened(s.n), k = RepeatedAxis::kept(s.k);
  s = {.batch = batch.period,
       .m = m.period,
       .n = n.period,
       .k = s.k,
       .stride_a = s.stride_a == 0 ? 0 : kDense,
       .stride_b = s.stride_b == 0 ? 0 : kDense,
       .group = s.group,
       .offset = s.offset};
  return {.a = {{batch}, {m}, {k}},
          .b = {{batch}, {k}, {n}},
          .d = {{batch}, {m}, {n}},
          .groups = {{}, {n}, {RepeatedAxis::kept(s.group > 0 ? s.groups() : 1)}}};
}

}  // namespace hone::impl
