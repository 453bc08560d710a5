// Winograd's transforms along one axis, vectorised over channels. A transform in more axes is one after the other.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "backends/toom_cook.h"
#include "base/integers.h"

namespace hone::impl::cpu {

// Divides a multiple of `divisor` that is known only modulo 2^32. The quotient must fit in 32 - `shift` bits.
struct ExactDivision {
  explicit ExactDivision(uint32_t divisor = 1) : shift(std::countr_zero(divisor)) {
    // Newton's iteration doubles the bits that are right.
    for (const uint32_t odd = divisor >> shift; inverse * odd != 1;) inverse *= 2 - inverse * odd;
  }

  int shift;
  uint32_t inverse = 1;  // Of the odd part, modulo 2^32.
};

// A bundle of lines, each of a few points, each of `length` adjacent words. Pitches are in words too. A word is a
// float, or for integers two 16-bit inputs or weights, or one 32-bit sum.
struct Lines {
  struct Loop {
    int64_t count, from, to;
  };

  const float* from;  // It may be `to` itself.
  float* to;
  int64_t from_step, to_step;  // From point to point.
  Range present;               // The other points count as zero, and are not read.
  Loop outer, inner;
  int64_t length;  // Whole vectors.
  // For `finish` only, which writes the first `kept` results through a plain epilogue, starting at element `offset`.
  const Output* output;
  int64_t offset, channel, kept;
  const ExactDivision* division;  // If set, the integer results of `output` go through it.
};

// The taps of a filter along the last axis, from number `first` on, and their factor from the other axes' transforms.
struct TapRow {
  int64_t first;
  float factor;
};

// One line of a filter's points along the last axis, which is the transform of a sum of rows.
struct PointLine {
  const float* taps;  // They follow each other.
  std::span<const TapRow> rows;
  int64_t length;  // Of a tap and of a point: whole vectors.
  float* to;
  int64_t to_step;
};

enum class Stage { input, filter, output, finish, output_transposed, filter_transposed };

struct Transform {
  struct Part {
    // Only `finish` can return false: some result was not finite. D is then to be written again, and C is intact.
    bool (*apply)(const Lines&);
    int64_t inputs, outputs, steps;
  };

  int64_t outputs, taps, stride;  // F(outputs, taps) at this stride.
  int64_t points;
  const Bilinear& matrices;
  int64_t multiple;  // Its results are this many times the true outputs.
  double error_growth, gradient_error_growth;
  std::array<Part, 6> parts;                        // For integers, only the first three.
  void (*filter_line)(const PointLine&) = nullptr;  // For floats.

  const Part& operator[](Stage stage) const { return parts[static_cast<size_t>(stage)]; }
};

// For f32 or s16_pairs.
std::span<const Transform> transforms(Isa isa, Arithmetic arithmetic);

}  // namespace hone::impl::cpu
