// A map's program, translated to calls of block kernels on a few buffers.
#pragma once

#include <vector>

#include "backends/cpu/microkernels/blocks.h"
#include "engine/primitive.h"

namespace hone::impl::cpu::primitives {

struct MapProgram {
  // Values are numbered: the inputs, three constants in f32, and the results of the calls. The last is the output.
  static constexpr size_t kZero = MapStep::kMostInputs, kOne = kZero + 1, kMinusZero = kZero + 2,
                          kFirstResult = kZero + 3;
  static constexpr std::array kConstants{0.0F, 1.0F, -0.0F};
  // An instruction takes at most four calls: two conversions to s64, the function, and one to wrap round.
  static constexpr size_t kMostValues = kFirstResult + 4 * (MapStep::kMostInstructions + 1);

  struct Call {
    BlockKernel kernel;
    std::array<size_t, 4> operands;
    size_t arity;
    double a = 0, b = 0;
    int64_t result_bytes = 0;
    int64_t buffer = 0;  // Buffers are used again once nothing needs their values.
  };

  MapProgram(const MapStep& step, const Primitive& primitive, Isa isa);

  std::vector<Call> calls;
  int64_t buffers = 0;
  int64_t widest = 0;  // The most bytes that a value has.
  int64_t work = 0;    // For each element, as kTaskWork counts it.
};

}  // namespace hone::impl::cpu::primitives
