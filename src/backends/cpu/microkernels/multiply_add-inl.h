// sum + a * b, for each arithmetic.
#if defined(HONE_MULTIPLY_ADD_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_MULTIPLY_ADD_INL_H
#undef HONE_MULTIPLY_ADD_INL_H
#else
#define HONE_MULTIPLY_ADD_INL_H
#endif

#include <type_traits>

#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// The lane type of both the operands' words and the sums.
template <Arithmetic kMath>
using Word = std::conditional_t<sum_type(kMath) == Type::f64, double,
                                std::conditional_t<sum_type(kMath) == Type::f32, float, int32_t>>;

// Field number kIndex, of kWidth bits, of each lane.
template <int kWidth, int kIndex, bool kSigned = true>
HWY_INLINE Bits field(Bits word) {
  const Bits extended = hn::ShiftRight<32 - kWidth>(hn::ShiftLeft<32 - kWidth*(kIndex + 1)>(word));
  return kSigned ? extended : hn::And(extended, bits((1 << kWidth) - 1));
}

// Highway 1.0 has no target for the dot-product instructions. Inline assembly needs none, and Machine says where they
// exist. Elsewhere the same sums are spelt out, which lets any processor test all the code around them.
template <Arithmetic kMath, class V>
HWY_INLINE V multiply_add(V a, V b, V sum) {
  if constexpr (kMath == Arithmetic::s32) {
    return hn::Add(sum, hn::Mul(a, b));
  } else if constexpr (kMath == Arithmetic::s16_pairs) {
#if HWY_TARGET == HWY_SCALAR
    return hn::Add(sum, hn::Add(hn::Mul(field<16, 0>(a), field<16, 0>(b)), hn::Mul(field<16, 1>(a), field<16, 1>(b))));
#else
    const Tag<int32_t> d;
    V other = hn::Zero(d);
    const V one = hn::ReorderWidenMulAccumulate(d, hn::BitCast(Tag<int16_t>(), a), hn::BitCast(Tag<int16_t>(), b),
                                                hn::Zero(d), other);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(one, other));
#endif
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  } else if constexpr (kMath == Arithmetic::byte_pairs) {
    // The even bytes and the odd ones are widened apart, so nothing can saturate.
    const auto odd = [](V v) HWY_ATTR {
      return hn::BitCast(Tag<int32_t>(), hn::ShiftRight<8>(hn::BitCast(Tag<int16_t>(), v)));
    };
    const V low_bytes = bits(0x00FF00FF);
    sum = multiply_add<Arithmetic::s16_pairs>(hn::And(a, low_bytes), odd(hn::ShiftLeft<8>(b)), sum);
    return multiply_add<Arithmetic::s16_pairs>(hn::And(odd(a), low_bytes), odd(b), sum);
#endif
  } else if constexpr (kMath == Arithmetic::byte_quads) {
#if HWY_TARGET == HWY_AVX3
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));  // a is unsigned, b signed.
    return sum;
#elif HWY_TARGET == HWY_NEON
    asm(".arch armv8.2-a+crypto+dotprod\n sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(a.raw), "w"(b.raw));
    return sum;
#else
    const V low =
        hn::Add(hn::Mul(field<8, 0, false>(a), field<8, 0>(b)), hn::Mul(field<8, 1, false>(a), field<8, 1>(b)));
    const V high =
        hn::Add(hn::Mul(field<8, 2, false>(a), field<8, 2>(b)), hn::Mul(field<8, 3, false>(a), field<8, 3>(b)));
    return hn::Add(sum, hn::Add(low, high));
#endif
  } else if constexpr (kMath == Arithmetic::bf16_pairs) {
#if HWY_TARGET == HWY_AVX3
    asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    const Bits high = bits(~0xFFFF);
    sum = hn::MulAdd(as_floats(hn::And(as_bits(a), high)), as_floats(hn::And(as_bits(b), high)), sum);
    return hn::MulAdd(as_floats(hn::ShiftLeft<16>(as_bits(a))), as_floats(hn::ShiftLeft<16>(as_bits(b))), sum);
#endif
  } else {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // Left to choose among the forms of the instruction, GCC moves sums about, until one spills.
    if constexpr (kMath == Arithmetic::f32) asm("vfmadd231ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    if constexpr (kMath == Arithmetic::f64) asm("vfmadd231pd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
    return sum;
#else
    return hn::MulAdd(a, b, sum);
#endif
  }
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
