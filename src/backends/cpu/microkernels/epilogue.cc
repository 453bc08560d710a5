#include "backends/cpu/microkernels/epilogue.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"
#include "ops/tensors.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/epilogue.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/activations-inl.h"
#include "backends/cpu/microkernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <class T>
HWY_INLINE Vec<T> rounded_inner(const Output& out, Vec<T> z) {
  const Tag<T> d;
  return hn::Mul(hn::Round(clamp(z, hn::Set(d, T(out.inner_low)), hn::Set(d, T(out.inner_high)))),
                 hn::Set(d, T(out.inner_factor)));
}

// Works in T, a column of vectors at a time, so that scale and bias stay in registers.
template <class T>
void finish_any(const Output& bound, const Sums& given) {
  const Output out = bound;  // Copies, which the stores below cannot be taken to change.
  const Sums sums = given;
  const Tag<T> d;
  const Type vectors = out.sum_type == Type::f64 ? Type::f64 : Type::f32;
  const Vec<T> beta = hn::Set(d, T(out.beta)), zero = hn::Set(d, T(out.zero)), out_scale = hn::Set(d, T(out.out_scale));
  const Vec<T> low = hn::Set(d, T(out.low)), high = hn::Set(d, T(out.high));
  const bool quantized = out.zero != 0 || out.out_scale != 1;
  for (int64_t j = 0; j < sums.columns; j += kLanes<T>) {
    const int64_t count = std::min(kLanes<T>, sums.columns - j), channel = sums.channel + j;
    Vec<T> factor = hn::Set(d, T(out.alpha)), total = hn::Zero(d);
    if (out.scale != nullptr) factor = hn::Mul(factor, load_as<T>(vectors, out.scale, channel, count));
    const Vec<T> bias = out.bias != nullptr ? load_as<T>(vectors, out.bias, channel, count) : hn::Zero(d);
    for (int64_t r = 0; r < sums.rows; ++r) {
      const int64_t at = sums.offsets[r] + sums.column + j;
      Vec<T> z = hn::MulAdd(load_as<T>(out.sum_type, sums.data, r * sums.pitch + j, count), factor, bias);
      if (out.rounds_inner) z = rounded_inner<T>(out, z);
      if (out.c != nullptr)
        z = hn::MulAdd(beta, hn::Sub(load_as<T>(out.type, out.c, at, count), hn::Set(d, T(out.zero_c))), z);
      if (out.pre_act != nullptr) store_as<T>(z, out.type, out.pre_act, at, count);
      if (out.clamps) {
        z = clamp(z, low, high);
      } else {
        for (const Pointwise& each : out.act.functions()) z = pointwise(each.function(), z, T(each.a()), T(each.b()));
      }
      total = hn::Add(total, z);
      if (quantized) z = hn::Add(hn::Round(hn::Mul(z, out_scale)), zero);
      store_as<T>(z, out.type, out.d, at, count);
    }
    if (out.totals == nullptr) continue;
    T lanes[kLanes<T>];
    hn::StoreU(total, d, lanes);
    for (int64_t i = 0; i < count; ++i) out.totals[channel + i] += lanes[i];
  }
}

#if HWY_TARGET == HWY_AVX3
// Packing saturates, and takes NaN, which converts to the least integer, to 0.
HWY_INLINE void store_bytes(const Floats (&z)[4], Bits zero, uint8_t* to) {
  const auto whole = [&](int v) HWY_ATTR { return hn::Add(nearest(hn::Min(all(1024), z[v])), zero).raw; };
  const __m512i bytes =
      _mm512_packus_epi16(_mm512_packs_epi32(whole(0), whole(1)), _mm512_packs_epi32(whole(2), whole(3)));
  const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
  _mm512_storeu_si512(to, _mm512_maskz_permutexvar_epi32(0xFFFF, order, bytes));
}
#endif

// The same for the types and keys that networks use, with all that can be decided at compile time. The code for `clip`
// serves every function that is a clamp.
template <Type kSum, Type kOut, Activation kAct, int kVectors>
HWY_INLINE void finish_vectors(const Output& out, const Sums& sums, int64_t& j) {
  constexpr int64_t kStep = kLanes<float>;
  constexpr bool kInteger = kOut == Type::u8 || kOut == Type::s8;
  const Floats beta = all(out.plain_beta), zero = all(float(out.zero)), out_scale = all(float(out.out_scale));
  const float a = kAct == Activation::clip ? out.plain_low : float(out.act.first().a());
  const float b = kAct == Activation::clip ? out.plain_high : float(out.act.first().b());
  const bool quantized = kInteger && (out.zero != 0 || out.out_scale != 1);
  for (; j + kVectors * kStep <= sums.columns; j += kVectors * kStep) {
    Floats factor[kVectors], bias[kVectors];
    HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
      const int64_t channel = sums.channel + j + v * kStep;
      factor[v] = all(out.plain_alpha);
      if (out.scale != nullptr) factor[v] = hn::Mul(factor[v], load_as<float>(Type::f32, out.scale, channel, kStep));
      bias[v] = out.bias != nullptr ? load_as<float>(Type::f32, out.bias, channel, kStep) : all(0);
    }
    for (int64_t r = 0; r < sums.rows; ++r) {
      const int64_t at = sums.offsets[r] + sums.column + j;
      Floats z[kVectors];
      HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
        z[v] = hn::MulAdd(load_as<float>(kSum, sums.data, r * sums.pitch + j + v * kStep, kStep), factor[v], bias[v]);
      }
      if (kInteger && out.rounds_inner) HONE_UNROLL for (Floats& each : z) each = rounded_inner<float>(out, each);
      if (out.c != nullptr) {
        HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
          const Floats c = load_as<float>(kOut, out.c, at + v * kStep, kStep);
          z[v] = hn::MulAdd(beta, kInteger ? hn::Sub(c, all(float(out.zero_c))) : c, z[v]);
        }
      }
#if HWY_TARGET == HWY_AVX3
      if constexpr (kOut == Type::u8 && kVectors == 4) {
        if (quantized || out.plain_low > 0 || out.plain_high < 255) {  // Otherwise the packing clamps enough.
          HONE_UNROLL for (Floats& each : z) each = hn::Mul(pointwise(kAct, each, a, b), out_scale);
        }
        store_bytes(z, bits(int32_t(out.zero)), static_cast<uint8_t*>(out.d) + at);
        continue;
      }
#endif
      HONE_UNROLL for (Floats& each : z) { each = pointwise(kAct, each, a, b); }
      if (quantized) HONE_UNROLL for (Floats& each : z) each = hn::Add(hn::Round(hn::Mul(each, out_scale)), zero);
      HONE_UNROLL for (int v = 0; v < kVectors; ++v) store_as<float>(z[v], kOut, out.d, at + v * kStep, kStep);
    }
  }
}

template <Type kSum, Type kOut, Activation kAct = Activation::clip>
void finish_usual(const Output& bound, const Sums& given) {
  const Output out = bound;
  const Sums sums = given;
  int64_t j = 0;
  finish_vectors<kSum, kOut, kAct, kRegisters / 8>(out, sums, j);
  finish_vectors<kSum, kOut, kAct, 1>(out, sums, j);
  if (j == sums.columns) return;
  finish_any<float>(bound, {static_cast<const float*>(sums.data) + j, sums.pitch, sums.rows, sums.columns - j,
                            sums.offsets, sums.column + j, sums.channel + j});
}

// Each function has a loop of its own.
inline Output::Finisher f32_finisher_for(Activation function) {
#define HONE_FINISHER(name, ...) finish_usual<Type::f32, Type::f32, Activation::name>,
  constexpr Output::Finisher kFinishers[]{HONE_POINTWISE_TABLE(HONE_FINISHER)};
#undef HONE_FINISHER
  return kFinishers[static_cast<size_t>(function)];
}

Output::Finisher finisher_for(const Epilogue& out) {
  if (out.sum_type == Type::f64 || out.type == Type::f64 || out.type == Type::s32) return finish_any<double>;
  const auto is = [&](Type sums, Type result) {
    return !out.has_side_outputs && out.sum_type == sums && out.type == result;
  };
  if (is(Type::f32, Type::f32) && out.act.single()) return f32_finisher_for(out.act.first().function());
  if (!out.clamps) return finish_any<float>;
  if (is(Type::f32, Type::f32)) return finish_usual<Type::f32, Type::f32>;
  if (is(Type::f32, Type::bf16)) return finish_usual<Type::f32, Type::bf16>;
  if (is(Type::f32, Type::f16)) return finish_usual<Type::f32, Type::f16>;
  if (is(Type::s32, Type::u8)) return finish_usual<Type::s32, Type::u8>;
  if (is(Type::s32, Type::s8)) return finish_usual<Type::s32, Type::s8>;
  return finish_any<float>;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

Epilogue::Epilogue(const Problem& p, Type sums)
    : sum_type(sums),
      type(stored_as(p.type_d)),
      element_bytes(bytes_of(type, 1)),
      act(p.act),
      rounds_inner(p.zero_inner.has_value()),
      inner_low(info(type).lowest - double(p.zero_inner.value_or(0))),
      inner_high(info(type).highest - double(p.zero_inner.value_or(0))),
      inner_factor(p.alpha.real()),
      alpha(rounds_inner ? 1 : p.alpha.real()),
      beta(p.beta.real()),
      out_scale(p.out_scale),
      zero(double(p.zero_d)),
      zero_c(double(rounds_inner ? p.zero_c : p.zero_d)),
      has_scale(p.scale),
      has_bias(p.bias),
      has_c(uses(p, uid::c)),
      has_side_outputs(p.has_side_outputs()),
      changes_sums(p.changes_sums()),
      of_integers(p.acc == Type::s32),
      clamps(act.profile().is_clamp),
      low(act.profile().low),
      high(act.profile().high),
      plain(sums == Type::f32 && type == Type::f32 && !p.scale && !p.has_side_outputs() && clamps),
      plain_alpha(float(alpha)),
      plain_beta(float(beta)),
      plain_low(float(low)),
      plain_high(float(high)) {}

std::string Epilogue::text() const {
  std::string text = fmt::format("{}{}", of_integers ? "integers_to_" : "", name(type));
  if (alpha != 1) text += fmt::format(",alpha={}", alpha);
  if (has_scale) text += ",scale";
  if (has_bias) text += ",bias";
  if (rounds_inner) text += fmt::format(",inner={}:{},zero_c={}", inner_low, inner_factor, zero_c);
  if (has_c) text += fmt::format(",beta={}", beta);
  if (act != Activation::none) text += "," + act.text();
  if (out_scale != 1 || zero != 0) text += fmt::format(",out_scale={},zero={}", out_scale, zero);
  return has_side_outputs ? text + ",side_outputs" : text;
}

Output::Output(const Problem& p, Type sums, Isa isa) : OutputTensors{}, Epilogue(p, sums) {
  finish_rows = HONE_FOR_ISA(isa, finisher_for)(*this);
}

}  // namespace hone::impl::cpu
#endif
