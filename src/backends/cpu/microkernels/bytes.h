// Passes that write quantised numbers, and keep all else in registers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/types.h"

namespace hone::impl::cpu {

// How a real number x comes from the inputs a and b.
enum class ByteFormula {
  quotient,  // a / factors[0], where a is f32.
  scaled,    // a * factors[0] + offsets[0]
  sum,       // a * factors[0] + b * factors[1] + offsets[0]
  product    // (a + offsets[0]) * (b + offsets[1]) * factors[0]
};

// Writes round(clamp(x, low, high)) + zero, saturated. Pitches are in bytes.
struct BytePass {
  std::array<const std::byte*, 2> from;
  std::array<int64_t, 2> from_pitches;
  std::byte* to;
  int64_t to_pitch, rows, columns;
  std::array<float, 2> factors, offsets;
  float low, high, zero;
};

using ByteKernel = void (*)(const BytePass&);

// Inputs that are quantised have the result's type, which is u8 or s8. b may be f32 instead.
ByteKernel byte_kernel(Isa isa, ByteFormula formula, Type type, bool is_b_real);

// to[i] = table[from[i]], for a table of 256 bytes.
using LookupKernel = void (*)(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count);
LookupKernel lookup_kernel(Isa isa);

}  // namespace hone::impl::cpu
