// The steps of a graph that are bound by memory, and so are neither searched nor stored. The partitioner lowers every
// operation that is no Problem to these six, and a device builds one kernel for each.
#pragma once

#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "engine/engine.h"
#include "ops/pointwise/op.h"
#include "ops/pool/op.h"
#include "ops/reduce/op.h"
#include "ops/resize/op.h"

namespace hone::impl {

// A tensor of any rank up to nine. Strides count elements, and one of 0 repeats an input. Axes come in no particular
// order of memory, and may have a size of 1.
struct Strided {
  Type type;
  std::vector<int64_t> extents, strides;
  int64_t alignment = 1;  // In bytes, of the element at index 0. It is always aligned to its own size too.
};

// output = program(inputs), element by element. All tensors have the same extents. An empty program copies the bytes of
// its one input. Only here may an input have negative strides.
// f16 and bf16 are computed as f32, and are rounded only by a Cast to them and when the output is stored.
struct MapStep {
  // There are no more inputs and instructions than this.
  static constexpr size_t kMostInputs = 8, kMostInstructions = 24;
  struct Instruction {
    PointwiseOp op;
    Type type;  // Of the result.
    // The values are numbered: first the inputs, then the results of the instructions. The last is the output.
    std::array<size_t, 3> operands;
  };
  std::vector<Instruction> program;
};

// The input has the output's axes, and then those that are reduced, which may be empty. Sums of floating-point numbers
// keep the bound of docs/numerics.md whatever their length. The CPU also takes the mean of bytes, as f32.
struct ReduceStep {
  Reduction kind;
};

// Each set of elements that differ only in the last `axes` axes is normalised. A layer or RMS norm may have a second
// input, the scale, and a third, the bias. All tensors have the same extents and floating-point type.
struct NormalizeStep {
  enum class Kind { softmax, log_softmax, layer, rms };
  Kind kind;
  size_t axes;
  double epsilon = 0;
  Pointwise activation = {};  // It comes last.
};

// Both tensors are [N, C, axes], and C has a stride of 1 unless its size is 1. The output's extents say how many
// windows there are.
struct PoolStep {
  PoolOp op;
};

// The tensors are as a PoolStep's.
struct ResizeStep {
  Resampling resampling;
};

// output[i...] = data[i..., indices[i...]]. The inputs are the data, which has the output's axes and then the one that
// is indexed, and the indices, which have the output's axes. A negative index counts from the end. For one that is out
// of range, nothing is read and the run throws Status::invalid, showing the index. The indices may be bytes.
struct GatherStep {};

using PrimitiveKind = std::variant<MapStep, ReduceStep, NormalizeStep, PoolStep, ResizeStep, GatherStep>;

// The output has at least one element. That of a map or a normalisation may be the very memory of an input that has the
// same strides and size of element, and otherwise it overlaps none. Subnormal numbers are kept.
struct Primitive {
  PrimitiveKind kind;
  std::vector<Strided> inputs;
  Strided output;
};

// A launch holds the output under this uid, and the inputs from 1 on. Each address is that of the element at index 0.
constexpr int64_t kPrimitiveOutput = 0;

class PrimitiveKernel : public PlainConstantKernel {
 public:
  PrimitiveKernel() : PlainConstantKernel(0) {}
};

}  // namespace hone::impl
