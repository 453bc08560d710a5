// The block kernels for each type in which values are held while they are worked on: f32, f64 and s64.
//
// Those in f32 are vector code for the instruction set. The others are plain loops, compiled once.
#pragma once

#include "backends/cpu/microkernels/blocks.h"

namespace hone::impl::cpu::primitives {

// Booleans and 8-bit integers are exact in f32, where masks and images meet the vector code.
constexpr Type held_as(Type type) {
  return type == Type::f64 ? Type::f64 : type == Type::s32 || type == Type::s64 ? Type::s64 : Type::f32;
}

BlockKernel function_kernel(Isa isa, Function function, Type held);
BlockKernel activation_kernel(Isa isa, Activation function, Type held);
// The condition is held as f32.
BlockKernel select_kernel(Isa isa, Type held);
// As Cast describes it. The result is held as its type is, and is not yet rounded if that has 16 bits.
BlockKernel cast_kernel(Isa isa, Type held, Type to);

// Between a tensor's elements and values. The operand varies, unless there is one column. Null if the types are the
// same.
BlockKernel load_kernel(Isa isa, Type stored, Type held);
BlockKernel store_kernel(Isa isa, Type held, Type stored);

// As in FoldKernels. Integers have no deviations or squares.
BlockKernel fold_kernel(Isa isa, Fold fold, Type held, bool across);

// An operand of one row.
inline BlockOperand row_operand(const std::byte* data) { return {data, 0, true}; }

// A number that is held as f32 or f64.
class HeldNumber {
 public:
  HeldNumber(Type held, double value) { store_part(held, bytes_, 0, value); }
  BlockOperand operand() const { return {bytes_, 0, false}; }

 private:
  alignas(double) std::byte bytes_[sizeof(double)]{};
};

// Replaces each of `count` values by the kernel's result for it, and for `second` if the kernel takes two operands.
inline void update_row(BlockKernel kernel, std::byte* values, int64_t count, const BlockOperand& second = {}) {
  BlockCall call;
  call.operands[0] = row_operand(values);
  call.operands[1] = second;
  call.to = values;
  call.to_pitch = 0;
  call.rows = 1;
  call.columns = count;
  kernel(call);
}

}  // namespace hone::impl::cpu::primitives
