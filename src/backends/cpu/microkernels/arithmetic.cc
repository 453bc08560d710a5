#include "backends/cpu/microkernels/arithmetic.h"

#include <algorithm>
#include <numeric>

namespace hone::impl::cpu {
namespace {

double largest_magnitude(Type type, int64_t zero) {
  return std::max(info(type).highest - double(zero), double(zero) - info(type).lowest);
}

// The neighbours along the sum that are also neighbours in a channels-last A.
int64_t adjacent_terms(const Problem& p) {
  if (!p.is_conv()) return p.gemm.k;
  if (p.is_wgrad()) return 1;
  return (p.conv.dir == Direction::fprop ? p.conv.c : p.conv.k) / p.conv.groups;
}

}  // namespace

bool can_pad_sum(const Problem& p) {
  return p.parts() == 1 && adjacent_terms(p) > 2 &&
         (!p.is_conv() || (p.conv.groups == 1 && p.conv.layout <= Layout::nchw));
}

OperandTypes operand_types(Arithmetic arithmetic, Isa isa) {
  switch (arithmetic) {
    case Arithmetic::s16_pairs:
      return {Type::s16, Type::s16};
    case Arithmetic::bf16_pairs:
      return {Type::bf16, Type::bf16};
    case Arithmetic::byte_quads:
    case Arithmetic::byte_pairs:
      return {isa == Isa::neon ? Type::s8 : Type::u8, Type::s8};
    default:
      return {sum_type(arithmetic), sum_type(arithmetic)};
  }
}

Arithmetic choose_arithmetic(const Problem& p, const Machine& machine, int64_t most_in_a_word) {
  const int64_t adjacent = can_pad_sum(p) ? most_in_a_word : std::gcd(adjacent_terms(p), most_in_a_word);
  if (p.acc == Type::f64) return Arithmetic::f64;
  if (p.acc != Type::s32) {
    const bool pairs = machine.bf16_dots && p.type_a == Type::bf16 && p.type_b == Type::bf16 && adjacent % 2 == 0;
    return pairs ? Arithmetic::bf16_pairs : Arithmetic::f32;
  }
  const auto fits = [](Type type, int64_t zero, Type operand) {
    return info(type).lowest - double(zero) >= info(operand).lowest &&
           info(type).highest - double(zero) <= info(operand).highest;
  };
  const OperandTypes bytes = operand_types(Arithmetic::byte_quads, machine.isa);
  if (adjacent % 4 == 0 && fits(p.type_a, p.zero_a, bytes.a) && fits(p.type_b, p.zero_b, bytes.b)) {
    if (machine.byte_dots) return Arithmetic::byte_quads;
    if (has_generator(machine.isa) && p.const_b) return Arithmetic::byte_pairs;
  }
  if (adjacent % 2 == 0) return Arithmetic::s16_pairs;
  // Whole numbers below 2^24 are exact in f32, whose multiply-add is faster than that of s32.
  const double largest = largest_magnitude(p.type_a, p.zero_a) * largest_magnitude(p.type_b, p.zero_b);
  return largest * double(p.terms()) < 0x1p24 ? Arithmetic::f32 : Arithmetic::s32;
}

}  // namespace hone::impl::cpu
