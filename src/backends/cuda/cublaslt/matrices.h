// A problem as BLAS sees it: D = op(first) * op(second), with every matrix in column-major order.
#pragma once

#include <optional>

#include "ops/problem.h"

namespace hone::impl::cuda {

struct BlasMatrix {
  int64_t uid;
  Type type;
  int64_t rows, columns;  // As it is stored.
  int64_t leading, batch_stride;
  bool transposed;
};

struct BlasProduct {
  BlasMatrix first, second, d;
  int64_t batch;
  bool bias_along_rows;  // Whether the channels are D's rows, the same in each of the batch.
};

// Nothing unless it is a product of strided matrices, as a gemm or a 1x1 convolution is.
std::optional<BlasProduct> as_blas_product(const Problem& problem);

}  // namespace hone::impl::cuda
