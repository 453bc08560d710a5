#include "backends/cpu/microkernels/bytes.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/bytes.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace {

template <ByteFormula kFormula, class Byte, bool kIsBReal = false>
void byte_pass(const BytePass& given) {
  constexpr Type kFrom = kFormula == ByteFormula::quotient ? Type::f32 : std::is_signed_v<Byte> ? Type::s8 : Type::u8;
  [[maybe_unused]] constexpr Type kOfB = kIsBReal ? Type::f32 : kFrom;
  BytePass pass = given;
  const Tag<float> d;
  const float lowest = float(hwy::LimitsMin<Byte>()) - pass.zero, highest = float(hwy::LimitsMax<Byte>()) - pass.zero;
  const Vec<float> low = hn::Set(d, std::clamp(pass.low, lowest, highest)),
                   high = hn::Set(d, std::clamp(pass.high, lowest, highest));
  const Vec<float> factors[]{hn::Set(d, pass.factors[0]), hn::Set(d, pass.factors[1])};
  const Vec<float> offsets[]{hn::Set(d, pass.offsets[0]), hn::Set(d, pass.offsets[1])};
  const Bits zero = bits(int32_t(pass.zero));
  const auto step = [&](int64_t at, int64_t count) HWY_ATTR __attribute__((always_inline)) {
    Vec<float> x = load_as<float>(kFrom, pass.from[0], at, count);
    if constexpr (kFormula == ByteFormula::quotient) {
      x = hn::Div(x, factors[0]);
    } else if constexpr (kFormula == ByteFormula::product) {
      const Vec<float> b = load_as<float>(kOfB, pass.from[1], at, count);
      x = hn::Mul(hn::Mul(hn::Add(x, offsets[0]), hn::Add(b, offsets[1])), factors[0]);
    } else {
      x = hn::MulAdd(x, factors[0], offsets[0]);
      if constexpr (kFormula == ByteFormula::sum)
        x = hn::MulAdd(load_as<float>(kOfB, pass.from[1], at, count), factors[1], x);
    }
    store_narrowed<Byte>(hn::Add(nearest(hn::Min(hn::Max(x, low), high)), zero), pass.to, at, count);
  };
  for (int64_t row = 0; row < pass.rows; ++row) {
    for (size_t i = 0; i < pass.from.size(); ++i) pass.from[i] = given.from[i] + row * pass.from_pitches[i];
    pass.to = given.to + row * pass.to_pitch;
    int64_t at = 0;
    _Pragma("GCC unroll 2") for (; at + kLanes<float> <= pass.columns; at += kLanes<float>) step(at, kLanes<float>);
    if (at < pass.columns) step(at, pass.columns - at);
  }
}

template <class Byte>
ByteKernel byte_pass_of(ByteFormula formula, bool is_b_real) {
  using enum ByteFormula;
  if (formula == sum) return is_b_real ? byte_pass<sum, Byte, true> : byte_pass<sum, Byte>;
  if (formula == product) return is_b_real ? byte_pass<product, Byte, true> : byte_pass<product, Byte>;
  return formula == scaled ? byte_pass<scaled, Byte> : byte_pass<quotient, Byte>;
}

ByteKernel byte_pass_for(ByteFormula formula, Type type, bool is_b_real) {
  return type == Type::u8 ? byte_pass_of<uint8_t>(formula, is_b_real) : byte_pass_of<int8_t>(formula, is_b_real);
}

// A shuffle looks up sixteen entries, so each sixteenth of the table gets one.
void look_up(const uint8_t* table, const uint8_t* from, uint8_t* to, int64_t count) {
  int64_t at = 0;
#if HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
  const Tag<uint8_t> d;
  for (; at + kLanes<uint8_t> <= count; at += kLanes<uint8_t>) {
    const Vec<uint8_t> indices = hn::LoadU(d, from + at), place = hn::And(indices, hn::Set(d, 15)),
                       first = hn::Sub(indices, place);
    Vec<uint8_t> found = hn::Zero(d);
    HONE_UNROLL for (int start = 0; start < 256; start += 16) {
      found = hn::IfThenElse(hn::Eq(first, hn::Set(d, uint8_t(start))),
                             hn::TableLookupBytes(hn::LoadDup128(d, table + start), place), found);
    }
    hn::StoreU(found, d, to + at);
  }
#endif
  for (; at < count; ++at) to[at] = table[from[at]];
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

ByteKernel byte_kernel(Isa isa, ByteFormula formula, Type type, bool is_b_real) {
  return HONE_FOR_ISA(isa, byte_pass_for)(formula, type, is_b_real);
}

LookupKernel lookup_kernel(Isa isa) { return HONE_FOR_ISA(isa, look_up); }

}  // namespace hone::impl::cpu
#endif
