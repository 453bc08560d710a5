// Vectors of f32 or f64 to and from memory of any real type, touching no byte beyond the elements asked for.
#if defined(HONE_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef HONE_ELEMENTS_INL_H
#undef HONE_ELEMENTS_INL_H
#else
#define HONE_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/microkernels/dispatch.h"
#include "graph/types.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Tag = hn::ScalableTag<T>;
template <class T>
using Vec = hn::Vec<Tag<T>>;
template <class T>
constexpr int64_t kLanes = hn::MaxLanes(Tag<T>());
constexpr int kRegisters = HWY_ARCH_X86 && HWY_TARGET > HWY_AVX3 ? 16 : 32;

// A memcpy of fewer than kLimit bytes, without the call.
template <size_t kLimit>
HWY_INLINE void copy_few(void* to, const void* from, size_t bytes) {
  size_t done = 0;
  HONE_UNROLL for (size_t piece = kLimit / 2; piece > 0; piece /= 2) {
    if ((bytes & piece) == 0) continue;
    std::memcpy(static_cast<char*>(to) + done, static_cast<const char*>(from) + done, piece);
    done += piece;
  }
}

// The lanes from `count` on are zero.
template <class D, class T = hn::TFromD<D>>
HWY_INLINE hn::Vec<D> load_first(D d, const T* from, int64_t count) {
  if (HWY_LIKELY(count == int64_t{hn::MaxLanes(d)})) return hn::LoadU(d, from);
  if constexpr (HWY_ARCH_X86 && (HWY_TARGET <= HWY_AVX3 || (HWY_TARGET == HWY_AVX2 && sizeof(T) >= 4))) {
    return hn::MaskedLoad(hn::FirstN(d, count), d, from);
  } else {
    T lanes[hn::MaxLanes(D())] = {};
    copy_few<sizeof lanes>(lanes, from, count * sizeof(T));
    return hn::LoadU(d, lanes);
  }
}

template <class D, class T = hn::TFromD<D>>
HWY_INLINE void store_first(hn::Vec<D> v, D d, T* to, int64_t count) {
  if (HWY_LIKELY(count == int64_t{hn::MaxLanes(d)})) return hn::StoreU(v, d, to);
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3) {
    hn::BlendedStore(v, hn::FirstN(d, count), d, to);
  } else {
    T lanes[hn::MaxLanes(D())];
    hn::StoreU(v, d, lanes);
    copy_few<sizeof lanes>(to, lanes, count * sizeof(T));
  }
}

// NaN passes through.
template <class V>
HWY_INLINE V clamp(V v, V low, V high) {
  if constexpr (HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4) {
    return hn::Min(high, hn::Max(low, v));  // These instructions return their second operand if either is NaN.
  } else {
    return hn::IfThenElse(hn::Lt(v, low), low, hn::IfThenElse(hn::Gt(v, high), high, v));
  }
}

// Highway 1.0 truncates to bf16, and to f16 too where there is no F16C, so the 16-bit formats are converted here.
constexpr bool kHasF16Instructions = HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2;
using Bits = Vec<int32_t>;
HWY_INLINE Bits bits(int32_t value) { return hn::Set(Tag<int32_t>(), value); }
HWY_INLINE Bits as_bits(Vec<float> v) { return hn::BitCast(Tag<int32_t>(), v); }
HWY_INLINE Vec<float> as_floats(Bits v) { return hn::BitCast(Tag<float>(), v); }

// For a value that is known to be in range, which spares Highway's correction of those that are not.
HWY_INLINE Bits nearest(Vec<float> v) {
#if HWY_TARGET == HWY_AVX3
  return {_mm512_maskz_cvtps_epi32(0xFFFF, v.raw)};
#elif HWY_TARGET == HWY_AVX2
  return {_mm256_cvtps_epi32(v.raw)};
#else
  return hn::NearestInt(v);
#endif
}

// No step has a subnormal f32 as its operand, which would be slow, or flushed to zero.
HWY_INLINE Vec<float> from_f16(Bits half) {
  const Bits magnitude = hn::And(half, bits(0x7FFF));
  const Bits subnormal = as_bits(hn::Mul(hn::ConvertTo(Tag<float>(), magnitude), hn::Set(Tag<float>(), 0x1p-24F)));
  const Bits normal = hn::Add(hn::ShiftLeft<13>(magnitude), bits(112 << 23));
  const Bits scaled = hn::IfThenElse(hn::Lt(magnitude, bits(0x400)), subnormal, normal);
  const Bits special = hn::IfThenElseZero(hn::Gt(magnitude, bits(0x7BFF)), bits(0x7F800000));
  return as_floats(hn::Or(hn::Or(scaled, special), hn::ShiftLeft<16>(hn::Xor(half, magnitude))));
}

// Rounds a magnitude to nearest even, dropping its last kDropped bits.
template <int kDropped>
HWY_INLINE Bits round_off(Bits magnitude) {
  const Bits odd = hn::And(hn::ShiftRight<kDropped>(magnitude), bits(1));
  return hn::ShiftRight<kDropped>(hn::Add(magnitude, hn::Add(odd, bits((1 << (kDropped - 1)) - 1))));
}

HWY_INLINE Bits to_bf16(Vec<float> v) {
  const auto is_number = hn::RebindMask(Tag<int32_t>(), hn::Eq(v, v));
  return hn::IfThenElse(is_number, hn::And(round_off<16>(as_bits(v)), bits(0xFFFF)), bits(0x7FFF));
}

HWY_INLINE Bits to_f16(Vec<float> v) {
  const Bits magnitude = as_bits(hn::Abs(v)), infinity = bits(0x7F800000), finite = hn::Min(magnitude, infinity);
  // Adding 0.5 leaves units of 2^-24, which are those of a subnormal f16, in the mantissa.
  const Bits subnormal = hn::Sub(as_bits(hn::Add(as_floats(finite), hn::Set(Tag<float>(), 0.5F))), bits(0x3F000000));
  const Bits normal = hn::Min(round_off<13>(hn::Sub(finite, bits(112 << 23))), bits(0x7C00));
  Bits code = hn::IfThenElse(hn::Lt(finite, bits(113 << 23)), subnormal, normal);
  code = hn::IfThenElse(hn::Gt(magnitude, infinity), bits(0x7FFF), code);
  return hn::Or(code, hn::And(hn::ShiftRight<16>(as_bits(v)), bits(0x8000)));
}

template <class Stored>
HWY_INLINE Bits load_widened(const void* data, int64_t index, int64_t count) {
  const hn::Rebind<Stored, Tag<float>> narrow;
  return hn::PromoteTo(Tag<int32_t>(), load_first(narrow, static_cast<const Stored*>(data) + index, count));
}

// The lanes are within the range of `Stored`.
template <class Stored>
HWY_INLINE void store_narrowed(Bits v, void* data, int64_t index, int64_t count) {
  const hn::Rebind<Stored, Tag<float>> narrow;
#if HWY_TARGET == HWY_AVX3
  hn::Vec<decltype(narrow)> narrowed;
  if constexpr (sizeof(Stored) == 1) narrowed.raw = _mm512_maskz_cvtepi32_epi8(0xFFFF, v.raw);
  if constexpr (sizeof(Stored) == 2) narrowed.raw = _mm512_maskz_cvtepi32_epi16(0xFFFF, v.raw);
#else
  const auto narrowed = hn::DemoteTo(narrow, v);
#endif
  store_first(narrowed, narrow, static_cast<Stored*>(data) + index, count);
}

// Still fractional, but within the type's range and free of NaN.
template <class Stored, class T>
HWY_INLINE Vec<T> saturate(Vec<T> v) {
  const Tag<T> d;
  // On x86 the maximum of NaN and 0 is 0.
  const Vec<T> number =
      HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4 && std::is_unsigned_v<Stored> ? v : hn::IfThenElseZero(hn::Eq(v, v), v);
  return hn::Min(hn::Max(number, hn::Set(d, hwy::LimitsMin<Stored>())), hn::Set(d, hwy::LimitsMax<Stored>()));
}

// Elements `index` to `index + count` of an array of `type`.
template <class T>
HWY_INLINE Vec<T> load_as(Type type, const void* data, int64_t index, int64_t count) {
  const Tag<T> d;
  const hn::Rebind<int32_t, Tag<T>> whole;
  if (type == (sizeof(T) == 4 ? Type::f32 : Type::f64))
    return load_first(d, static_cast<const T*>(data) + index, count);
  if constexpr (sizeof(T) == 4) {
    if (type == Type::s32) return hn::ConvertTo(d, load_first(whole, static_cast<const int32_t*>(data) + index, count));
    if (type == Type::u8) return hn::ConvertTo(d, load_widened<uint8_t>(data, index, count));
    if (type == Type::s8) return hn::ConvertTo(d, load_widened<int8_t>(data, index, count));
    if (type == Type::bf16) return as_floats(hn::ShiftLeft<16>(load_widened<uint16_t>(data, index, count)));
    if (type == Type::f16) {
      if constexpr (!kHasF16Instructions) return from_f16(load_widened<uint16_t>(data, index, count));
      const auto raw = load_first(hn::Rebind<uint16_t, Tag<T>>(), static_cast<const uint16_t*>(data) + index, count);
      return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, Tag<T>>(), raw));
    }
  } else {
    const hn::Rebind<float, Tag<T>> single;
    if (type == Type::s32) return hn::PromoteTo(d, load_first(whole, static_cast<const int32_t*>(data) + index, count));
    if (type == Type::f32) return hn::PromoteTo(d, load_first(single, static_cast<const float*>(data) + index, count));
  }
  T lanes[kLanes<T>] = {};
  for (int64_t i = 0; i < count; ++i) lanes[i] = static_cast<T>(load_part(type, data, index + i));
  return hn::LoadU(d, lanes);
}

// Rounds as store_part() does.
template <class T>
HWY_INLINE void store_as(Vec<T> v, Type type, void* data, int64_t index, int64_t count) {
  const Tag<T> d;
  if (type == (sizeof(T) == 4 ? Type::f32 : Type::f64)) return store_first(v, d, static_cast<T*>(data) + index, count);
  if constexpr (sizeof(T) == 4) {
    if (type == Type::u8) return store_narrowed<uint8_t>(nearest(saturate<uint8_t, T>(v)), data, index, count);
    if (type == Type::s8) return store_narrowed<int8_t>(nearest(saturate<int8_t, T>(v)), data, index, count);
    if (type == Type::s16) return store_narrowed<int16_t>(nearest(saturate<int16_t, T>(v)), data, index, count);
    if (type == Type::f16 && kHasF16Instructions) {
      const hn::Rebind<uint16_t, Tag<T>> raw;
      const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, Tag<T>>(), v);
      return store_first(hn::BitCast(raw, halves), raw, static_cast<uint16_t*>(data) + index, count);
    }
    if (type == Type::f16) return store_narrowed<uint16_t>(to_f16(v), data, index, count);
    if (type == Type::bf16) return store_narrowed<uint16_t>(to_bf16(v), data, index, count);
  } else if (type == Type::s32) {
    const hn::Rebind<int32_t, Tag<T>> whole;
    const auto rounded = hn::DemoteTo(whole, hn::Round(saturate<int32_t, T>(v)));
    return store_first(rounded, whole, static_cast<int32_t*>(data) + index, count);
  }
  T lanes[kLanes<T>];
  hn::StoreU(v, d, lanes);
  for (int64_t i = 0; i < count; ++i) store_part(type, data, index + i, lanes[i]);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
#endif
