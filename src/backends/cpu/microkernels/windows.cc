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

// Calls work(starts, count) for groups of vectors that cover the channels. The last may overlap those before them.
template <Type kType, class Work>
HWY_INLINE void cover_channels(int64_t channels, const Work& work) {
  constexpr int64_t kStep = kLanes<Real<kType>>;
  const int64_t count = std::min(channels, kStep), last = channels - count;
  int64_t j = 0;
  if constexpr (kType == Type::f32 && kWorthUnrolling<float>) {
    for (; j < last; j += 4 * kStep) {
      work(std::array{j, std::min(j + kStep, last), std::min(j + 2 * kStep, last), std::min(j + 3 * kStep, last)},
           kStep);
    }
  }
  for (; j < channels; j += kStep) work(std::array{std::min(j, last)}, count);
}

template <Type kType, bool kMax, bool kCompensates = false>
void pool_run(const PoolRun& given) {
  using T = Real<kType>;
  const PoolRun run = given;
  const Tag<T> d;
  const Vec<T> factor = hn::Set(d, T(run.factor));
  for (int64_t p = 0; p < run.pixels; ++p) {
    cover_channels<kType>(run.channels, [&](auto starts, int64_t count) HONE_INLINE_LAMBDA {
      constexpr size_t kVectors = std::tuple_size_v<decltype(starts)>;
      Vec<T> totals[kVectors];
      HONE_UNROLL for (Vec<T>& total : totals) total = hn::Set(d, kMax ? T(-HUGE_VAL) : 0);
      Vec<T> errors[kVectors];
      HONE_UNROLL for (Vec<T>& error : errors) error = hn::Zero(d);
      const std::byte* plane = run.from + p * run.from_step;
      for (int64_t z = run.taps[0]; z > 0; --z, plane += run.tap_steps[0]) {
        const std::byte* line = plane;
        for (int64_t y = run.taps[1]; y > 0; --y, line += run.tap_steps[1]) {
          const std::byte* pixel = line;
          for (int64_t x = run.taps[2]; x > 0; --x, pixel += run.tap_steps[2]) {
            HONE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
              const Vec<T> tap = load_as<T>(kType, pixel, starts[v], count);
              if constexpr (kCompensates) {
                add_compensated<T>(totals[v], errors[v], tap);
              } else {
                totals[v] = kMax ? max_or_nan<T>(totals[v], tap) : hn::Add(totals[v], tap);
              }
            }
          }
        }
      }
      HONE_UNROLL for (size_t v = 0; v < kVectors; ++v) {
        store_as<T>(kMax ? totals[v] : hn::Mul(totals[v], factor), kType, run.to + p * run.to_step, starts[v], count);
      }
    });
  }
}

template <class T>
void byte_max_run(const PoolRun& given) {
  const PoolRun run = given;
  const Tag<T> d;
  const int64_t count = std::min(run.channels, kLanes<T>), last = run.channels - count;
  for (int64_t p = 0; p < run.pixels; ++p) {
    for (int64_t j = 0; j < run.channels; j += kLanes<T>) {
      const int64_t first = std::min(j, last);
      Vec<T> greatest = hn::Set(d, hwy::LimitsMin<T>());
      const std::byte* plane = run.from + p * run.from_step + first;
      for (int64_t z = run.taps[0]; z > 0; --z, plane += run.tap_steps[0]) {
        const std::byte* line = plane;
        for (int64_t y = run.taps[1]; y > 0; --y, line += run.tap_steps[1]) {
          for (int64_t x = 0; x < run.taps[2]; ++x)
            greatest = hn::Max(greatest, load_first(d, reinterpret_cast<const T*>(line + x * run.tap_steps[2]), count));
        }
      }
      store_first(greatest, d, reinterpret_cast<T*>(run.to + p * run.to_step + first), count);
    }
  }
}

// A long chain of additions would lose digits.
template <Type kType>
void average_run(const PoolRun& run) {
  constexpr int64_t kLongestChain = 256;
  volume(run.taps) > kLongestChain ? pool_run<kType, false, true>(run) : pool_run<kType, false>(run);
}

template <Type kType, int kTaps>
HWY_INLINE void resample_with(const ResampleRun run) {
  using T = Real<kType>;
  const Tag<T> d;
  const int64_t count = std::min(run.channels, kLanes<T>), last = run.channels - count;
  for (int64_t p = 0; p < run.pixels; ++p) {
    Vec<T> weights[kTaps];
    const std::byte* from[kTaps];
    HONE_UNROLL for (int t = 0; t < kTaps; ++t) {
      weights[t] = hn::Set(d, T(run.weights[p * kTaps + t]));
      from[t] = run.from + run.offsets[p * kTaps + t];
    }
    const auto resample_vector = [&](int64_t j, int64_t lanes) HONE_INLINE_LAMBDA {
      Vec<T> sum = load_as<T>(kType, from[0], j, lanes);
      if (kTaps > 1) sum = hn::Mul(sum, weights[0]);
      HONE_UNROLL for (int t = 1; t < kTaps; ++t) sum =
          hn::MulAdd(load_as<T>(kType, from[t], j, lanes), weights[t], sum);
      hn::StoreU(sum, d, reinterpret_cast<T*>(run.to + p * run.to_step) + j);
    };
    for (int64_t j = 0; j < last; j += kLanes<T>) resample_vector(j, kLanes<T>);
    resample_vector(last, count);
  }
}

template <Type kType>
void resample_run(const ResampleRun& run) {
  if (run.taps == 1) return resample_with<kType, 1>(run);
  run.taps == 2 ? resample_with<kType, 2>(run) : resample_with<kType, 4>(run);
}

// A kLines of 0 stands for any number.
template <Type kType, int kLines>
HWY_INLINE void blend_with(const BlendRun run) {
  using T = Real<kType>;
  const Tag<T> d;
  const int64_t lines = kLines != 0 ? kLines : run.count;
  T weights[kLines != 0 ? kLines : BlendRun::kMostLines]{};
  const T* from[kLines != 0 ? kLines : BlendRun::kMostLines]{};
  _Pragma("GCC unroll 4") for (int64_t l = 0; l < lines; ++l) {
    weights[l] = T(run.weights[l]);
    from[l] = reinterpret_cast<const T*>(run.lines[l]);
  }
  for (int64_t p = 0; p < run.pixels; ++p) {
    const auto compute = [&](int64_t j, int64_t /*count*/) HONE_INLINE_LAMBDA {
      const auto line = [&](int64_t l) HONE_INLINE_LAMBDA { return hn::LoadU(d, from[l] + p * run.channels + j); };
      Vec<T> sum = hn::Mul(line(0), hn::Set(d, weights[0]));
      HONE_UNROLL for (int64_t l = 1; l < kLines; ++l) sum = hn::MulAdd(line(l), hn::Set(d, weights[l]), sum);
      for (int64_t l = 1; kLines == 0 && l < lines; ++l) sum = hn::MulAdd(line(l), hn::Set(d, weights[l]), sum);
      return sum;
    };
    cover_with_vectors<T>(run.channels, compute, [&](Vec<T> sum, int64_t j, int64_t count) HONE_INLINE_LAMBDA {
      store_as<T>(sum, kType, run.to + p * run.to_step, j, count);
    });
  }
}

template <Type kType>
void blend_run(const BlendRun& run) {
  if constexpr (kType == Type::f32 && kWorthUnrolling<float>) {
    if (run.count == 1) return blend_with<kType, 1>(run);
    if (run.count == 2) return blend_with<kType, 2>(run);
    if (run.count == 4) return blend_with<kType, 4>(run);
  }
  blend_with<kType, 0>(run);
}

template <Type kType>
constexpr WindowKernels kWindowKernels{pool_run<kType, true>, average_run<kType>, resample_run<kType>,
                                       blend_run<kType>};

template <class T>
constexpr WindowKernels kByteKernels{byte_max_run<T>, nullptr, nullptr, nullptr};

const WindowKernels& window_kernels_for(Type type) {
  if (is_byte(type)) return type == Type::u8 ? kByteKernels<uint8_t> : kByteKernels<int8_t>;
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
