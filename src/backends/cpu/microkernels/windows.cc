#include "backends/cpu/microkernels/windows.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/windows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/blocks-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {
namespace {

template <Type kType>
using Real = std::conditional_t<kType == Type::f64, double, float>;

// Calls work(j, vectors, count) for groups of vectors that cover the channels. They may overlap.
template <class T, class Work>
HWY_INLINE void cover_channels(int64_t channels, const Work& work) {
  constexpr int64_t kGroup = 4;
  int64_t j = 0;
  for (; j + kGroup * kLanes<T> <= channels; j += kGroup * kLanes<T>) {
    work(j, std::integral_constant<int, kGroup>(), kLanes<T>);
  }
  const int64_t count = std::min(channels, kLanes<T>);
  for (; j < channels; j += kLanes<T>) work(std::min(j, channels - count), std::integral_constant<int, 1>(), count);
}

template <Type kType, bool kMax>
void pool_run(const PoolRun& given) {
  using T = Real<kType>;
  const PoolRun run = given;
  const Tag<T> d;
  for (int64_t p = 0; p < run.pixels; ++p) {
    cover_channels<T>(run.channels, [&](int64_t j, auto vectors, int64_t count) HONE_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::value;
      Vec<T> totals[kVectors];
      HONE_UNROLL for (Vec<T>& total : totals) total = hn::Set(d, kMax ? T(-HUGE_VAL) : 0);
      for (int64_t z = 0; z < run.taps[0]; ++z) {
        for (int64_t y = 0; y < run.taps[1]; ++y) {
          const std::byte* line = run.from + p * run.from_step + z * run.tap_steps[0] + y * run.tap_steps[1];
          for (int64_t x = 0; x < run.taps[2]; ++x) {
            HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
              const Vec<T> tap = load_as<T>(kType, line + x * run.tap_steps[2], j + v * kLanes<T>, count);
              totals[v] = kMax ? max_or_nan<T>(totals[v], tap) : hn::Add(totals[v], tap);
            }
          }
        }
      }
      HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
        const Vec<T> result = kMax ? totals[v] : hn::Mul(totals[v], hn::Set(d, T(run.factor)));
        store_as<T>(result, kType, run.to + p * run.to_step, j + v * kLanes<T>, count);
      }
    });
  }
}

template <Type kType>
void resize_run(const ResizeRun& given) {
  using T = Real<kType>;
  const ResizeRun run = given;
  const Tag<T> d;
  for (int64_t p = 0; p < run.pixels; ++p) {
    cover_channels<T>(run.channels, [&](int64_t j, auto vectors, int64_t count) HONE_INLINE_LAMBDA {
      constexpr int kVectors = decltype(vectors)::value;
      Vec<T> totals[kVectors];
      HONE_UNROLL for (Vec<T>& total : totals) total = hn::Set(d, T(-0.0));
      for (int64_t l = 0; l < run.line_count; ++l) {
        for (int64_t t = p * run.taps; t < (p + 1) * run.taps; ++t) {
          const Vec<T> weight = hn::Set(d, T(run.line_weights[l] * run.weights[t]));
          HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
            const Vec<T> tap = load_as<T>(kType, run.lines[l] + run.offsets[t], j + v * kLanes<T>, count);
            totals[v] = hn::MulAdd(tap, weight, totals[v]);
          }
        }
      }
      HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
        store_as<T>(totals[v], kType, run.to + p * run.to_step, j + v * kLanes<T>, count);
      }
    });
  }
}

template <Type kType>
constexpr WindowKernels kWindowKernels{pool_run<kType, true>, pool_run<kType, false>, resize_run<kType>};

const WindowKernels& window_kernels_for(Type type) {
  if (type == Type::f16) return kWindowKernels<Type::f16>;
  if (type == Type::bf16) return kWindowKernels<Type::bf16>;
  return type == Type::f64 ? kWindowKernels<Type::f64> : kWindowKernels<Type::f32>;
}

}  // namespace
}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const WindowKernels& window_kernels(Isa isa, Type type) { return HONE_FOR_ISA(isa, window_kernels_for)(type); }

}  // namespace hone::impl::cpu
#endif
