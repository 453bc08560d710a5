#include "backends/cpu/microkernels/strips.h"

#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/strips.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/epilogue-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <class T>
using Held = Vec<T>[kPortablePixels][1];

// Bit i is set for each i of `range` that is below 32.
HWY_INLINE uint32_t bits_of(Range range) {
  const auto below = [](int64_t end) { return uint32_t((uint64_t{1} << std::clamp<int64_t>(end, 0, 32)) - 1); };
  return below(range.end) & ~below(range.begin);
}

template <bool kWanted, class V>
HWY_INLINE V arranged(V v, const int32_t* shuffle) {
  if constexpr (kWanted) return hn::TableLookupLanes(v, hn::SetTableIndices(hn::DFromV<V>(), shuffle));
  return v;
}

template <class T>
HWY_INLINE void rotate(Held<T>& held, const StripShape& shape) {
  HONE_UNROLL for (auto& pixel : held) pixel[0] = arranged<std::is_same_v<T, float>>(pixel[0], shape.shuffles);
}

// The lanes that can be read of a tile's input. Those beyond the tile's own groups reach no result.
template <class T>
HWY_INLINE int64_t readable_lanes(const Strip& strip, const StripShape& shape, int64_t tile) {
  return std::min(strip.channels_left - tile * shape.groups * shape.channels, kLanes<T>);
}

// A tile's share of a later strip, of which each tile has `bytes` in each pixel.
HWY_INLINE void prefetch_share(const std::byte* next, int64_t tile, int64_t pixels, int64_t pitch, int64_t bytes,
                               bool in_order) {
  if (in_order) bytes *= std::exchange(pixels, 1);
  for (int64_t at = round_up(tile * bytes, kCacheLine); at < (tile + 1) * bytes; at += kCacheLine) {
    for (int64_t p = 0; p < pixels; ++p) __builtin_prefetch(next + at + p * pitch);
  }
}

HWY_INLINE void prefetch_tile(const Strip& strip, const StripShape& shape, int64_t tile, int64_t a_bytes,
                              int64_t d_bytes) {
  for (int64_t line = 0; line < shape.lines_ahead; ++line) {
    prefetch_share(strip.next_a + line * strip.line_bytes, tile, shape.new_inputs(), shape.a_pitch * a_bytes,
                   shape.groups * shape.channels * a_bytes, shape.a_in_order);
  }
  prefetch_share(strip.next_d, tile, shape.pixels, shape.d_pitch * d_bytes, shape.groups * shape.features * d_bytes,
                 shape.d_in_order);
}

// Takes kTaps taps at a time, from windows whose outputs are kStride inputs apart. With one tap, it takes any stride
// and any type of A.
template <class T, int kTaps, int kStride, bool kShuffled>
struct Strips {
  static constexpr int kWindow = (kPortablePixels - 1) * kStride + kTaps;

  // Input j of a window goes to every output whose taps reach it. At an edge, `present` has a bit for each that exists.
  template <bool kEdge>
  static HWY_INLINE void add_window(Held<T>& sums, const T* a, int64_t pitch, const T* b, uint32_t present,
                                    const int32_t* shuffle) {
    Vec<T> weights[kTaps];
    HONE_UNROLL for (int t = 0; t < kTaps; ++t) weights[t] = hn::LoadU(Tag<T>(), b + t * kLanes<T>);
    HONE_UNROLL for (int j = 0; j < kWindow; ++j, a += pitch) {
      asm("" : "+r"(a));  // One running pointer: one for each input would not fit in registers.
      if (kEdge && HWY_UNLIKELY((present >> j & 1U) == 0)) continue;
      const Vec<T> input = arranged<kShuffled>(hn::LoadU(Tag<T>(), a), shuffle);
      HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) {
        const int tap = j - p * kStride;
        if (tap >= 0 && tap < kTaps) sums[p][0] = hn::MulAdd(input, weights[tap], sums[p][0]);
      }
    }
  }

  // Any stride, any type and any part of a vector, one tap at a time. It also serves the taps that windows leave over.
  static HWY_NOINLINE void add_singly(Held<T>& held, const Strip& strip, const StripShape& shape, int64_t tile,
                                      int64_t pass, Range taps) {
    const int64_t first = tile * shape.groups * shape.channels, count = readable_lanes<T>(strip, shape, tile);
    Held<T> sums;
    HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) sums[p][0] = held[p][0];
    const auto add = [&](const auto& load) HWY_ATTR __attribute__((always_inline)) {
      for (const FilterLine* line = strip.lines; line < strip.lines_end; ++line) {
        const T* b = reinterpret_cast<const T*>(strip.b + line->b_offset) + tile * shape.b_vector;
        for (int64_t tap = taps.begin; tap < taps.end; ++tap) {
          const Vec<T> weight = hn::LoadU(Tag<T>(), b + (pass * shape.taps + tap) * kLanes<T>);
          HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) {
            if (!shape.inputs.contains(p * shape.stride + tap)) continue;
            const Vec<T> input = load(strip.a + line->a_offset, first + (p * shape.stride + tap) * shape.a_pitch);
            sums[p][0] = hn::MulAdd(arranged<kShuffled>(input, shape.shuffles + pass * kLanes<T>), weight, sums[p][0]);
          }
        }
      }
    };
    if (kTaps == 1 && bytes_of(shape.type_a, 1) < 4) {
      add([&](const std::byte* a, int64_t at) HWY_ATTR __attribute__((noinline)) {
        return hn::Sub(load_as<T>(shape.type_a, a, at, count), hn::Set(Tag<T>(), T(shape.zero_a)));
      });
    } else {
      add([&](const std::byte* a, int64_t at)
              HWY_ATTR { return load_first(Tag<T>(), reinterpret_cast<const T*>(a) + at, count); });
    }
    HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) held[p][0] = sums[p][0];
  }

  static HWY_INLINE void finish(Held<T>& sums, const Strip& strip, const StripShape& shape, int64_t tile) {
    const int64_t count = shape.groups * shape.features, pitch = shape.d_pitch;
    const int64_t start = strip.column + tile * count, channel = strip.channel + tile * count;
    if constexpr (std::is_same_v<T, float>) {
      if (strip.output->plain && count == kLanes<T>)
        return finish_plain(*strip.output, sums, shape.pixels, channel,
                            [=](int p) HWY_ATTR { return start + p * pitch; });
    }
    T spilled[kPortablePixels][kLanes<T>];
    int64_t offsets[kPortablePixels];
    HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) {
      hn::StoreU(sums[p][0], Tag<T>(), spilled[p]);
      offsets[p] = p * pitch;
    }
    strip.output->finish({spilled, kLanes<T>, shape.pixels, count, offsets, start, channel});
  }

  template <bool kEdge>
  static void run(const Strip& given_strip, const StripShape& given_shape) {
    const Strip strip = given_strip;  // Copies, which the stores below cannot be taken to change.
    const StripShape shape = given_shape;
    // Of a long filter, only the windows that some output of the strip meets.
    const Range taps{std::max<int64_t>(shape.inputs.begin - (shape.pixels - 1) * shape.stride, 0) / kTaps * kTaps,
                     std::min(shape.taps, round_up(shape.inputs.end, kTaps))};
    const int64_t a_bytes = bytes_of(shape.type_a, 1);
    for (int64_t tile = 0; tile < strip.tiles; ++tile) {
      if (shape.lines_ahead > 0) prefetch_tile(strip, shape, tile, a_bytes, strip.output->element_bytes);
      const bool windowed = kTaps > 1 && readable_lanes<T>(strip, shape, tile) == kLanes<T>;
      Held<T> sums;
      HONE_UNROLL for (auto& sum : sums) sum[0] = hn::Zero(Tag<T>());
      for (int64_t pass = 0; pass < shape.channels; ++pass) {
        if (!kShuffled && pass > 0) rotate<T>(sums, shape);
        int64_t tap = taps.begin;
        for (; windowed && tap + kTaps <= taps.end; tap += kTaps) {
          const uint32_t present = kEdge ? bits_of({shape.inputs.begin - tap, shape.inputs.end - tap}) : 0;
          const int64_t a_at = tile * shape.groups * shape.channels + tap * shape.a_pitch;
          const int64_t b_at = tile * shape.b_vector + (pass * shape.taps + tap) * kLanes<T>;
          for (const FilterLine* line = strip.lines; line < strip.lines_end; ++line) {
            add_window<kEdge>(sums, reinterpret_cast<const T*>(strip.a + line->a_offset) + a_at, shape.a_pitch,
                              reinterpret_cast<const T*>(strip.b + line->b_offset) + b_at, present,
                              shape.shuffles + pass * kLanes<T>);
          }
        }
        if (HWY_UNLIKELY(tap < taps.end)) {
          Held<T> copy;  // So that `sums` itself never needs an address.
          HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) copy[p][0] = sums[p][0];
          add_singly(copy, given_strip, given_shape, tile, pass, {tap, taps.end});
          HONE_UNROLL for (int p = 0; p < kPortablePixels; ++p) sums[p][0] = copy[p][0];
        }
      }
      finish(sums, strip, shape, tile);
    }
  }

  static StripKernel kernel(const StripShape& shape) {
    const bool inside = shape.pixels == kPortablePixels && shape.inputs.size() == shape.reach();
    return inside ? run<false> : run<(kTaps > 1)>;
  }
};

// One tap's gradient for a few tiles, whose sums do not wait for each other. With kPlain, they are whole vectors of
// groups that have one channel and one feature.
template <int kTiles, bool kPlain>
HWY_INLINE void add_gradients(const Strip& strip, const StripShape& shape, const FilterLine& line, int64_t pass,
                              int64_t tap, Range outputs, int64_t tile) {
  const Tag<float> d;
  const int64_t inputs = kPlain ? kLanes<float> : shape.groups * shape.channels;
  const int64_t columns = kPlain ? kLanes<float> : shape.groups * shape.features;
  const float* a = reinterpret_cast<const float*>(strip.a + line.a_offset) + tile * inputs +
                   (outputs.begin * shape.stride + tap) * shape.a_pitch;
  const float* dy = strip.dy + strip.column + tile * columns + outputs.begin * shape.d_pitch;
  Vec<float> sums[kTiles];
  HONE_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t p = 0; p < outputs.size(); ++p, a += shape.stride * shape.a_pitch, dy += shape.d_pitch) {
    HONE_UNROLL for (int t = 0; t < kTiles; ++t) {
      Vec<float> input = load_first(d, a + t * inputs, inputs), gradient = load_first(d, dy + t * columns, columns);
      if (!kPlain && shape.shuffles_inputs()) input = arranged<true>(input, shape.shuffles + pass * kLanes<float>);
      if (!kPlain && shape.rotates()) gradient = arranged<true>(gradient, shape.shuffles + pass * kLanes<float>);
      sums[t] = hn::MulAdd(input, gradient, sums[t]);
    }
  }
  float* to = reinterpret_cast<float*>(const_cast<std::byte*>(strip.b) + line.b_offset) + tile * shape.b_vector +
              (pass * shape.taps + tap) * kLanes<float>;
  HONE_UNROLL for (int t = 0; t < kTiles; ++t, to += shape.b_vector)
      hn::StoreU(hn::Add(sums[t], hn::LoadU(d, to)), d, to);
}

template <bool kPlain>
void add_gradient_strip(const Strip& given_strip, const StripShape& given_shape) {
  constexpr int kTogether = 4;
  const Strip strip = given_strip;
  const StripShape shape = given_shape;
  for (int64_t tile = 0; tile < strip.tiles && shape.lines_ahead > 0; ++tile)
    prefetch_tile(strip, shape, tile, sizeof(float), sizeof(float));
  for (const FilterLine* line = strip.lines; line < strip.lines_end; ++line) {
    for (int64_t tap = 0; tap < shape.taps; ++tap) {
      const Range outputs = shape.outputs_of(tap);
      for (int64_t pass = 0; pass < shape.channels; ++pass) {
        int64_t tile = 0;
        for (; tile + kTogether <= strip.tiles; tile += kTogether)
          add_gradients<kTogether, kPlain>(strip, shape, *line, pass, tap, outputs, tile);
        for (; tile < strip.tiles; ++tile) add_gradients<1, kPlain>(strip, shape, *line, pass, tap, outputs, tile);
      }
    }
  }
}

template <bool kShuffled, int kStride>
StripKernel kernel_for_taps(const StripShape& shape) {
  const auto left_over = [&](int64_t window) { return shape.taps < window ? shape.taps : shape.taps % window; };
  if (left_over(7) <= std::min(left_over(5), left_over(3)) || shape.taps > 32)
    return Strips<float, 7, kStride, kShuffled>::kernel(shape);
  return left_over(5) <= left_over(3) ? Strips<float, 5, kStride, kShuffled>::kernel(shape)
                                      : Strips<float, 3, kStride, kShuffled>::kernel(shape);
}

template <bool kShuffled>
StripKernel kernel_for_axis(const StripShape& shape) {
  if (shape.type_a == Type::f32 && shape.taps >= 3) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
    // These have generated kernels for all but long filters, unless the system refuses them.
    if (!kShuffled && shape.stride == 1)
      return shape.taps < 7 ? Strips<float, 3, 1, false>::kernel(shape) : Strips<float, 7, 1, false>::kernel(shape);
    if (!kShuffled && shape.stride == 2 && shape.taps >= 7) return Strips<float, 7, 2, false>::kernel(shape);
#else
    if (shape.stride <= 2 && kLanes < float >> 1)
      return shape.stride == 1 ? kernel_for_taps<kShuffled, 1>(shape) : kernel_for_taps<kShuffled, 2>(shape);
#endif
  }
  return Strips<float, 1, 1, kShuffled>::kernel(shape);
}

StripKernel choose_kernel(const StripShape& shape, bool wide) {
  if (shape.gradient) {
    const bool plain = shape.channels * shape.features == 1 && shape.groups == kLanes<float>;
    return plain ? add_gradient_strip<true> : add_gradient_strip<false>;
  }
  if (wide) return Strips<double, 1, 1, false>::kernel(shape);
  return shape.shuffles_inputs() ? kernel_for_axis<true>(shape) : kernel_for_axis<false>(shape);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

StripKernel portable_strip_kernel(const StripShape& shape, Arithmetic arithmetic, Isa isa) {
  return HONE_FOR_ISA(isa, choose_kernel)(shape, arithmetic == Arithmetic::f64);
}

}  // namespace hone::impl::cpu
#endif
