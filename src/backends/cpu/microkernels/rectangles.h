// Copies of rectangles with any strides, which transpose, repeat or just move elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"

namespace hone::impl::cpu {

// Strides are in bytes. Those of the source may be 0 or negative. The two do not overlap.
struct Rectangle {
  const std::byte* from;
  int64_t from_row, from_column;
  std::byte* to;
  int64_t to_row, to_column;
  int64_t rows, columns;
};

using RectangleCopy = void (*)(const Rectangle&);

// For elements of 1, 2, 4 or 8 bytes.
RectangleCopy rectangle_copy(Isa isa, int64_t element_bytes);

}  // namespace hone::impl::cpu
