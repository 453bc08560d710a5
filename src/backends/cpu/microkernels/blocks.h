// The kernels from which the primitives are composed. Each makes one pass over a block: a rectangle of elements that is
// small enough to stay in the first cache for the next pass.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "graph/function_table.h"
#include "graph/pointwise.h"
#include "graph/types.h"

namespace hone::impl::cpu {

struct BlockOperand {
  const std::byte* data;
  int64_t pitch;  // Bytes from row to row. It may be 0 or negative.
  bool varies;    // Whether a row has adjacent elements, and not one that stands for all.
};

struct BlockCall {
  std::array<BlockOperand, 5> operands;
  std::byte* to;  // It may be the very memory of an operand.
  int64_t to_pitch;
  int64_t rows, columns;  // Neither is 0.
  double a, b;            // Parameters.
};

// It touches no byte but those of the block's elements.
using BlockKernel = void (*)(const BlockCall&);

// Element by element, in f32. A truth is 1 or 0.
struct FloatKernels {
  std::array<BlockKernel, kFunctions.size()> functions;
  BlockKernel (*activation)(Activation);
  BlockKernel select;
  BlockKernel is_not_zero;
  BlockKernel cut;                // Toward zero and into [a, b]. NaN becomes 0.
  BlockKernel (*round_to)(Type);  // To the nearest f16 or bf16.
  // From and to f16, bf16, s8, u8 and boolean. The operand varies, unless there is one column.
  BlockKernel (*widen)(Type);
  BlockKernel (*narrow)(Type);
};

const FloatKernels& float_kernels(Isa isa);

// The last two sum the first operand's deviations from the second, or their squares. The second has adjacent elements,
// one for each result.
enum class Fold { sum, max, min, product, deviations, squares };

// In f32 or f64.
struct FoldKernels {
  static constexpr int64_t kRowsAtOnce = 8;  // How many are folded across in one sweep.

  // The first operand varies, and the results are adjacent. They come in the order of Fold.
  std::array<BlockKernel, 6> along;   // One result for each row.
  std::array<BlockKernel, 6> across;  // One for each column.
  // Adds terms to sums, and carries what rounding has lost in `errors`, as Kahan does.
  void (*accumulate)(std::byte* sums, std::byte* errors, const std::byte* terms, int64_t count);
  BlockKernel exp_below;      // exp(x - y), where x <= y.
  BlockKernel affine;         // (x - centre) * factor + bias, clamped to [a, b].
  BlockKernel scaled_affine;  // (x - centre) * factor * scale + bias, where the scale is the last operand.
};

const FoldKernels& fold_kernels(Isa isa, Type type);

}  // namespace hone::impl::cpu
