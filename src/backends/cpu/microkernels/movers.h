// Vectorised copies, conversions and sums of rectangles of elements.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/types.h"

namespace hone::impl::cpu {

// `rows` rows of `columns` adjacent elements, and where they go. Pitches are in bytes.
struct Move {
  const void* from;
  int64_t from_pitch;
  void* to;
  int64_t to_pitch;
  int64_t rows;
  int64_t columns;
};

struct Movers {
  // Columns count bytes.
  void (*copy)(const Move&);
  // Row r, column j goes to row j, column r. Elements have 4 or 8 bytes.
  void (*transpose)(const Move&, int64_t element_bytes);
  // Each element becomes x - zero, rounded once. Neither type has 4 bits.
  void (*convert)(const Move&, Type from, Type to, double zero);
  // Adds to what is there, in f32, f64 or s32.
  void (*add)(const Move&, Type type);
};

const Movers& movers(Isa isa);

}  // namespace hone::impl::cpu
