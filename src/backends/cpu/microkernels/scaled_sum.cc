#include "backends/cpu/microkernels/scaled_sum.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/scaled_sum.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace {

template <Type kFrom, class To, int kRuns>
void scaled_sum(const ScaledSum& given) {
  const ScaledSum sum = given;
  const Tag<float> d;
  const auto bound = [&](float value) HWY_ATTR {
    return hn::Set(d,
                   std::clamp(value, float(hwy::LimitsMin<To>()) - sum.zero, float(hwy::LimitsMax<To>()) - sum.zero));
  };
  const Vec<float> low = bound(sum.low), high = bound(sum.high);
  const Bits zero = bits(int32_t(sum.zero));
  const auto step = [&](int64_t at, int64_t count) HWY_ATTR __attribute__((always_inline)) {
    Vec<float> x = hn::Set(d, sum.bias);
    HONE_UNROLL for (int run = 0; run < kRuns; ++run) {
      const Vec<float> term = load_as<float>(kFrom, sum.from[run], at, count), factor = hn::Set(d, sum.factors[run]);
      x = kFrom == Type::f32 ? hn::Div(term, factor) : hn::MulAdd(term, factor, x);
    }
    store_narrowed<To>(hn::Add(nearest(hn::Min(hn::Max(x, low), high)), zero), sum.to, at, count);
  };
  int64_t at = 0;
  _Pragma("GCC unroll 4") for (; at + kLanes<float> <= sum.count; at += kLanes<float>) step(at, kLanes<float>);
  if (at < sum.count) step(at, sum.count - at);
}

template <Type kByte, class To>
ScaledSumKernel scaled_sum_to(Type from, size_t runs) {
  if (from == Type::f32) return runs == 1 ? scaled_sum<Type::f32, To, 1> : nullptr;
  return from != kByte ? nullptr : runs == 1 ? scaled_sum<kByte, To, 1> : scaled_sum<kByte, To, 2>;
}

ScaledSumKernel scaled_sum_for(Type from, Type to, size_t runs) {
  return to == Type::u8 ? scaled_sum_to<Type::u8, uint8_t>(from, runs) : scaled_sum_to<Type::s8, int8_t>(from, runs);
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

ScaledSumKernel scaled_sum_kernel(Isa isa, Type from, Type to, size_t runs) {
  return HONE_FOR_ISA(isa, scaled_sum_for)(from, to, runs);
}

}  // namespace hone::impl::cpu
#endif
