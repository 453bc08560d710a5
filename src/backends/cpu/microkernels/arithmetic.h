// The multiply-add instructions on which kernels are built.
//
// Kernels see an operand as a row of words: one lane's worth, 32 bits (64 for f64). A word holds one element, or two or
// four neighbours along the sum, whose products all add to the same lane. So one micro-kernel and one loop nest serve
// every type.
#pragma once

#include <cstdint>

#include "backends/cpu/machine/machine.h"
#include "ops/problem.h"

namespace hone::impl::cpu {

// byte_pairs has the words of byte_quads, for x86 processors without VNNI. Their instruction adds two products in 16
// bits, and saturates. So packing marks the words of B for which it can, and those are taken in two halves.
// Sums are thus always exact. Weights of 7 bits have no marks, and run at full speed. Only a constant s8 B with a u8 A
// is packed so, and other integer problems are widened to 16 bits beforehand.
enum class Arithmetic { f32, f64, s32, s16_pairs, byte_quads, bf16_pairs, byte_pairs };

// Whether the products of two neighbouring weights and two unsigned bytes can add up to more than 16 bits hold.
constexpr bool can_saturate(int8_t first, int8_t second) { return first + second > 128 || first + second < -128; }

constexpr int64_t word_bytes(Arithmetic arithmetic) { return arithmetic == Arithmetic::f64 ? 8 : 4; }

constexpr int64_t kMostInAWord = 4;

constexpr int64_t elements_per_word(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::byte_quads || arithmetic == Arithmetic::byte_pairs) return 4;
  return arithmetic == Arithmetic::s16_pairs || arithmetic == Arithmetic::bf16_pairs ? 2 : 1;
}

constexpr int64_t element_bytes(Arithmetic arithmetic) {
  return word_bytes(arithmetic) / elements_per_word(arithmetic);
}

constexpr Type sum_type(Arithmetic arithmetic) {
  if (arithmetic == Arithmetic::f64) return Type::f64;
  return arithmetic == Arithmetic::f32 || arithmetic == Arithmetic::bf16_pairs ? Type::f32 : Type::s32;
}

struct OperandTypes {
  Type a;
  Type b;
};
OperandTypes operand_types(Arithmetic arithmetic, Isa isa);

// Whether A's channels may be padded with zeros to fill whole words. For bytes and bf16, that beats any other way.
bool can_pad_sum(const Problem& problem);

// The fastest arithmetic that gives a real problem's sums as it demands, among those with up to `most_in_a_word`
// elements to a word.
Arithmetic choose_arithmetic(const Problem& problem, const Machine& machine, int64_t most_in_a_word);

}  // namespace hone::impl::cpu
