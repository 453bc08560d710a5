#include "backends/cpu/microkernels/strips.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/strips.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// Bit i is set for each i of `range` that is below 32.
HWY_INLINE uint32_t bits_of(Range range) {
  const auto below = [](int64_t end) { return uint32_t((uint64_t{1} << std::clamp<int64_t>(end, 0, 32)) - 1); };
  return below(range.end) & ~below(range.begin);
}

// Takes kTaps taps at a time, from windows whose outputs are kStride inputs apart.
template <class T, int kTaps, int kStride, bool kShuffled>
struct Strips {
  using Held = Vec<T>[kStripPixels][1];
  using Weights = Vec<T>[kTaps];
  static constexpr int64_t kVectorsInALine = kCacheLine / sizeof(Vec<T>);
  static constexpr int kWindow = (kStripPixels - 1) * kStride + kTaps;
  static constexpr bool kTwoRows = kRegisters == 32 && kTaps > 1 && kStride == 1;

  // A line of the input under a strip, for one vector.
  struct Window {
    const T* a;
    int64_t step;
    uint32_t present;  // Used only at an edge, like `lanes`: a bit for each input that exists.
    hn::Mask<Tag<T>> lanes;
    const int32_t* shuffle;
  };

  template <bool kWanted = kShuffled>
  static HWY_INLINE Vec<T> arranged(Vec<T> v, const int32_t* shuffle) {
    if constexpr (kWanted) return hn::TableLookupLanes(v, hn::SetTableIndices(Tag<T>(), shuffle));
    return v;
  }

  static HWY_INLINE void load(Weights& weights, const T* b) {
    HONE_UNROLL for (int t = 0; t < kTaps; ++t) weights[t] = hn::LoadU(Tag<T>(), b + t * kLanes<T>);
  }

  // Input j of a window goes to every output whose taps reach it.
  static HWY_INLINE void add_input(Held& sums, const Weights& weights, int j, Vec<T> input) {
    HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) {
      const int tap = j - p * kStride;
      if (tap >= 0 && tap < kTaps) sums[p][0] = hn::MulAdd(input, weights[tap], sums[p][0]);
    }
  }

  // With kBoth, a second row of outputs meets the same window with another line of the filter.
  template <bool kEdge, bool kBoth>
  static HWY_INLINE void add_window(const Window& window, Held& sums, const T* b, Held& other_sums, const T* other_b) {
    Weights weights, other_weights;
    load(weights, b);
    if constexpr (kBoth) load(other_weights, other_b);
    const T* a = window.a;
    HONE_UNROLL for (int j = 0; j < kWindow; ++j, a += window.step) {
      asm("" : "+r"(a));  // One running pointer: one for each input would not fit in registers.
      if (kEdge && HWY_UNLIKELY((window.present >> j & 1U) == 0)) continue;
      Vec<T> input = kEdge && kMasksAreCheap ? hn::MaskedLoad(window.lanes, Tag<T>(), a) : hn::LoadU(Tag<T>(), a);
      input = arranged(input, window.shuffle);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4
      asm("" : "+v"(input.raw));  // One load, not one folded into each multiply-add.
#endif
      add_input(sums, weights, j, input);
      if constexpr (kBoth) add_input(other_sums, other_weights, j, input);
    }
  }

  static HWY_INLINE void finish(Held& sums, const StripShape& shape, const Strip& strip, int64_t row, int64_t feature,
                                int64_t count) {
    const int64_t start = strip.d_offset + row * shape.row_pitch + feature, pitch = shape.spacing * shape.x.d_pitch;
    if constexpr (std::is_same_v<T, float>) {
      if (strip.output->plain && (count == kLanes<T> || kMasksAreCheap)) {
        return finish_plain(
            *strip.output, sums, strip.pixels, feature, [=](int p) HWY_ATTR { return start + p * pitch; }, count);
      }
    }
    T spilled[kStripPixels][kLanes<T>];
    int64_t offsets[kStripPixels];
    HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) {
      hn::StoreU(sums[p][0], Tag<T>(), spilled[p]);
      offsets[p] = p * pitch;
    }
    strip.output->finish({spilled, kLanes<T>, strip.pixels, count, offsets, start, feature});
  }

  // Any stride, any taps and any part of a vector, one tap at a time. It also serves the taps that windows leave over.
  static HWY_NOINLINE void add_singly(Held& held, const StripShape& shape, const Strip& strip, int64_t row,
                                      int64_t vector, const T* b, Range taps) {
    const Axis& x = shape.x;
    const int64_t group = vector * shape.vector_groups, step = shape.spacing * x.stride;
    const int64_t count = std::min(kLanes<T>, (shape.groups - group) * shape.channels);
    const T* a = reinterpret_cast<const T*>(strip.a) + group * shape.channels;
    Held sums;
    HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) sums[p][0] = held[p][0];
    for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
      const int64_t first = x.position(strip.first, tap);
      for (const FilterLine* line = strip.lines; line < strip.lines + strip.line_count; ++line) {
        const int64_t b_offset = row == 0 ? line->b_offset : line->next_b_offset;
        for (int64_t i = 0; b_offset >= 0 && i < (kShuffled ? shape.channels : 1); ++i) {
          const Vec<T> weight = hn::LoadU(Tag<T>(), b + b_offset + (i * x.taps + tap) * kLanes<T>);
          HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) {
            if (!x.contains(first + p * step)) continue;
            const Vec<T> input = load_first(Tag<T>(), a + line->a_offset + (first + p * step) * x.a_pitch, count);
            sums[p][0] = hn::MulAdd(arranged(input, shape.shuffles + i * kLanes<T>), weight, sums[p][0]);
          }
        }
      }
    }
    HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) held[p][0] = sums[p][0];
  }

  // For the last lines these addresses lie outside the tensors, which is harmless in a prefetch.
  static HWY_INLINE void prefetch(const StripShape& shape, const Strip& strip, const T* last_line, int64_t step,
                                  int64_t feature, int rows) {
    for (int64_t line = 1; line <= shape.lines_ahead * rows; ++line) {
      const T* a = last_line + line * shape.a_ahead;
      HONE_UNROLL for (int j = 0; j < kStripPixels * kStride; ++j, a += step) {
        asm("" : "+r"(a));
        __builtin_prefetch(a);
      }
    }
    const int64_t element = strip.output->element_bytes, pitch = shape.spacing * shape.x.d_pitch * element;
    for (int row = rows; row < 2 * rows; ++row) {
      const std::byte* d =
          static_cast<const std::byte*>(strip.output->d) + (strip.d_offset + row * shape.d_ahead + feature) * element;
      HONE_UNROLL for (int p = 0; p < kStripPixels; ++p, d += pitch) {
        asm("" : "+r"(d));
        __builtin_prefetch(d);
      }
    }
  }

  template <bool kEdge, int kRows>
  static HWY_INLINE void add_lines(Held& upper, Held& lower, const StripShape& shape, const Strip& strip, Window window,
                                   const T* b) {
    const T* const a = window.a;
    for (const FilterLine* line = strip.lines; line < strip.lines + strip.line_count; ++line) {
      window.a = a + line->a_offset;
      for (int64_t i = 0; i < (kShuffled ? shape.channels : 1); ++i) {
        const T* weights = b + i * shape.x.taps * kLanes<T>;
        window.shuffle = shape.shuffles + i * kLanes<T>;
        if (kRows == 1 || line->next_b_offset < 0) {
          add_window<kEdge, false>(window, upper, weights + line->b_offset, lower, nullptr);
        } else if (line->b_offset < 0) {
          add_window<kEdge, false>(window, lower, weights + line->next_b_offset, upper, nullptr);
        } else {
          add_window<kEdge, true>(window, upper, weights + line->b_offset, lower, weights + line->next_b_offset);
        }
      }
    }
  }

  template <bool kEdge, int kRows>
  static HWY_NOINLINE void run_vectors(const StripShape& given_shape, const Strip& given_strip, Range vectors,
                                       Range taps, Range inputs) {
    const StripShape shape = given_shape;
    const Strip strip = given_strip;
    const int64_t step = shape.x.dilation * shape.x.a_pitch, windowed_end = taps.end - taps.size() % kTaps;
    const int64_t first = shape.x.position(strip.first) * shape.x.a_pitch;
    for (int64_t vector = vectors.begin; vector < vectors.end; ++vector) {
      const int64_t group = vector * shape.vector_groups, groups_left = shape.groups - group;
      const int64_t lanes = std::min(groups_left * shape.channels, kLanes<T>);
      const T* a = reinterpret_cast<const T*>(strip.a) + first + group * shape.channels;
      const T* b = reinterpret_cast<const T*>(strip.b) + vector * shape.b_vector;
      if (shape.lines_ahead > 0 && strip.line_count > 0 && vector % kVectorsInALine == 0) {
        prefetch(shape, strip, a + strip.lines[strip.line_count - 1].a_offset + kTaps / 2 * step, step,
                 group * shape.features, kRows);
      }
      Held upper, lower;
      HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) upper[p][0] = lower[p][0] = hn::Zero(Tag<T>());
      const auto for_rows = [&](const auto& action) HWY_ATTR __attribute__((always_inline)) {
        action(upper, 0);
        if constexpr (kRows == 2) action(lower, 1);
      };
      for (int64_t pass = 1;; ++pass, b += shape.x.taps * kLanes<T>) {
        int64_t tap = taps.begin;
        for (; kTaps > 1 && tap < windowed_end && (kMasksAreCheap || lanes == kLanes<T>); tap += kTaps) {
          const uint32_t present = kEdge ? bits_of({inputs.begin - tap, inputs.end - tap}) : 0;
          add_lines<kEdge, kRows>(upper, lower, shape, strip,
                                  {a + tap * step, step, present, hn::FirstN(Tag<T>(), lanes), nullptr},
                                  b + tap * kLanes<T>);
        }
        if (HWY_UNLIKELY(tap < taps.end)) {
          for_rows([&](Held & sums, int64_t row) HWY_ATTR __attribute__((always_inline)) {
            Held copy;  // So that `sums` itself never needs an address.
            HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) copy[p][0] = sums[p][0];
            add_singly(copy, given_shape, given_strip, row, vector, b, {tap, taps.end});
            HONE_UNROLL for (int p = 0; p < kStripPixels; ++p) sums[p][0] = copy[p][0];
          });
        }
        if (kShuffled || pass == shape.passes) break;
        for_rows([&](Held & sums, int64_t /*row*/) HWY_ATTR __attribute__((always_inline)) {
          HONE_UNROLL for (auto& sum : sums) sum[0] = arranged<std::is_same_v<T, float>>(sum[0], shape.shuffles);
        });
      }
      for_rows([&](Held & sums, int64_t row) HWY_ATTR __attribute__((always_inline)) {
        finish(sums, shape, strip, row, group * shape.features,
               std::min(groups_left, shape.vector_groups) * shape.features);
      });
    }
  }

  template <int kRows>
  static HWY_INLINE void run_rows(const StripShape& shape, const Strip& strip) {
    const Axis& x = shape.x;
    Range taps{0, x.taps};
    if (x.taps > kTaps) {  // Of a long filter, only the windows that some output of the strip meets.
      taps = {x.taps_inside(strip.first + (strip.pixels - 1) * shape.spacing).begin / kTaps * kTaps,
              std::min(x.taps, round_up(x.taps_inside(strip.first).end, kTaps))};
    }
    const int64_t reach = int64_t{kStripPixels - 1} * kStride + x.taps;
    const Range inputs = x.inside(x.position(strip.first), x.dilation, reach);
    const Range plain = intersect(strip.vectors, {0, inputs.size() < reach ? 0 : shape.whole_vectors});
    if (plain.size() > 0) run_vectors<false, kRows>(shape, strip, plain, taps, inputs);
    if (plain.end < strip.vectors.end)
      run_vectors<(kTaps > 1), kRows>(shape, strip, {plain.end, strip.vectors.end}, taps, inputs);
  }

  static void run(const StripShape& shape, const Strip& strip) {
    if constexpr (kTwoRows) {
      if (strip.rows == 2) return run_rows<2>(shape, strip);
    }
    run_rows<1>(shape, strip);
  }

  static constexpr StripKernel kKernel{run, kTwoRows ? 2 : 1};
};

template <bool kShuffled, int kStride>
StripKernel kernel_for_taps(int64_t taps) {
  const auto left_over = [&](int64_t window) { return taps < window ? taps : taps % window; };
  if (left_over(7) <= std::min(left_over(5), left_over(3)) || taps > 32)
    return Strips<float, 7, kStride, kShuffled>::kKernel;
  return left_over(5) <= left_over(3) ? Strips<float, 5, kStride, kShuffled>::kKernel
                                      : Strips<float, 3, kStride, kShuffled>::kKernel;
}

template <bool kShuffled>
StripKernel kernel_for_axis(const Axis& x) {
  if (x.stride > 2 || x.taps < 3 || kLanes<float> == 1) return Strips<float, 1, 1, kShuffled>::kKernel;
  return x.stride == 1 ? kernel_for_taps<kShuffled, 1>(x.taps) : kernel_for_taps<kShuffled, 2>(x.taps);
}

StripKernel choose_kernel(const StripShape& shape, bool wide) {
  if (wide) return Strips<double, 1, 1, false>::kKernel;
  return shape.channels != shape.features ? kernel_for_axis<true>(shape.x) : kernel_for_axis<false>(shape.x);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

StripKernel strip_kernel(const StripShape& shape, Arithmetic arithmetic, Isa isa) {
  return HONE_FOR_ISA(isa, choose_kernel)(shape, arithmetic == Arithmetic::f64);
}

}  // namespace hone::impl::cpu
#endif
