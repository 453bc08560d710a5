// The kernel that adds up overlapping rows, each of which starts one hop after the last.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "base/integers.h"
#include "graph/types.h"

namespace hone::impl::cpu {

// Element e of row i adds to element i * hop + e of the result, of which frame q is the `hop` elements from q * hop on.
struct OverlapAdd {
  const std::byte* first_row;  // Row `rows.begin`. Up to a vector beyond each row is read, and has no effect.
  int64_t pitch;               // Bytes from row to row.
  Range rows;                  // All others count as zero.
  int64_t length, hop;         // In elements. No hop is longer than a row.
  Range frames;
  std::byte* sums;  // Receives those frames, and up to a vector of garbage after them.
};

// The elements are f32, f64 or s32.
using OverlapAddKernel = void (*)(const OverlapAdd&);
OverlapAddKernel overlap_add_kernel(Type type, Isa isa);

}  // namespace hone::impl::cpu
