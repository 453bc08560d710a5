// The little vector code with which Winograd notices sums that are not finite, and works them out by the textbook.
#pragma once

#include <cstdint>

#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

// sums[j] += the sum over t below `terms` of a[t * a_step] * b[t * b_step + j], for each j below `columns`.
struct RowTimesMatrix {
  float* sums;
  const float *a, *b;
  int64_t a_step, b_step, terms, columns;
};

// Neither reads or writes beyond the columns asked for.
struct DirectKernels {
  bool (*all_finite)(const float* first_row, int64_t pitch, int64_t rows, int64_t columns);
  void (*add_product)(const RowTimesMatrix&);
};

DirectKernels direct_kernels(Isa isa);

}  // namespace hone::impl::cpu
