// Winograd's transforms along one axis, vectorised over channels. A transform in more axes is one after the other.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "backends/cpu/machine/machine.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "base/integers.h"

namespace hone::impl::cpu {

// A bundle of lines, each of a few points, each of `length` adjacent numbers. Pitches are in elements.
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
  double error_growth, gradient_error_growth;
  std::array<Part, 6> parts;

  const Part& operator[](Stage stage) const { return parts[static_cast<size_t>(stage)]; }
};

std::span<const Transform> transforms(Isa isa);

}  // namespace hone::impl::cpu
