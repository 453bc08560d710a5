#include "backends/cpu/microkernels/upsample.h"

#include <algorithm>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/upsample.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

constexpr int64_t kSlot = kVectorsInASlot * kLanes<float>;

void spread(const InputSpread& given) {
  const InputSpread s = given;
  const Tag<float> d;
  const Tag<int32_t> di;
  for (int64_t e = 0; e < std::ssize(s.sources); e += kLanes<float>) {
    const Bits sources = hn::LoadU(di, &s.sources[e]), least = hn::MinOfLanes(di, sources);
    const int64_t first = hn::GetLane(least), count = hn::GetLane(hn::MaxOfLanes(di, sources)) + 1 - first;
    const auto fill = [&](const auto& vector_of) HWY_ATTR {
      for (int64_t p = 0; p < s.pixels; ++p)
        hn::StoreU(vector_of(s.from + p * s.from_pitch), d, s.slots + p * kSlot + e);
    };
    const auto order = hn::IndicesFromVec(d, hn::Min(hn::Sub(sources, least), bits(kLanes<float> - 1)));
    if (count == 1) {
      fill([&](const float* pixel) HWY_ATTR { return hn::Set(d, pixel[first]); });
    } else if (count < kLanes<float>) {
      fill([&](const float* pixel)
               HWY_ATTR { return hn::TableLookupLanes(load_first(d, pixel + first, count), order); });
    } else if (count == kLanes<float>) {
      fill([&](const float* pixel) HWY_ATTR { return hn::TableLookupLanes(hn::LoadU(d, pixel + first), order); });
    } else {
      fill([&](const float* pixel) HWY_ATTR { return hn::GatherIndex(d, pixel, sources); });
    }
  }
}

// Adds kTaps taps along x to one vector of each of kFrames frames. Each input is loaded once for all of them. The sums
// start from `before(frame)`.
template <int kFrames, int kTaps, class Before>
HWY_INLINE void add_taps(const float* slots, const float*& weights, int64_t weight_pitch, Vec<float> (&sums)[kFrames],
                         const Before& before) {
  const Tag<float> d;
  Vec<float> of_tap[kTaps];
  HONE_UNROLL for (Vec<float>& weight : of_tap) weight = hn::LoadU(d, std::exchange(weights, weights + weight_pitch));
  HONE_UNROLL for (int i = 0; i < kFrames + kTaps - 1; ++i) {
    Vec<float> input = hn::LoadU(d, slots + i * kSlot);
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
    if constexpr (kTaps > 1) asm("" : "+v"(input.raw));  // Otherwise each multiply-add would load it again.
#endif
    HONE_UNROLL for (int j = kTaps - 1; j >= 0; --j) {
      if (i - j >= 0 && i - j < kFrames) sums[i - j] = hn::MulAdd(input, of_tap[j], j == 0 ? before(i) : sums[i - j]);
    }
  }
}

// One vector of each of kFrames frames. It starts at element `e`, and `store(sum, address)` writes it.
template <int kFrames, int kTaps, class Store>
HWY_INLINE void sum_vectors(const FrameSums& s, const float* slots, float* tile, int64_t e, const Store& store) {
  const Tag<float> d;
  const float* weights = s.weights + e;
  const int64_t weight_pitch = s.weight_pitch, hop = s.hop;
  const Vec<float> start = hn::LoadU(d, s.start + e);
  Vec<float> sums[kFrames];
  add_taps<kFrames, kTaps>(slots, weights, weight_pitch, sums, [&](int /*frame*/) HWY_ATTR { return start; });
  for (const int64_t offset : s.later_terms)
    add_taps<kFrames, kTaps>(slots + offset, weights, weight_pitch, sums,
                             [&](int frame) HWY_ATTR { return sums[frame]; });
  if (HWY_UNLIKELY(s.epilogue != nullptr)) {
    const Vec<float> alpha = hn::Set(d, s.epilogue->plain_alpha), bias = hn::LoadU(d, s.bias + e);
    const Vec<float> low = hn::Set(d, s.epilogue->plain_low), high = hn::Set(d, s.epilogue->plain_high);
    HONE_UNROLL for (Vec<float>& sum : sums) sum = clamp(hn::MulAdd(sum, alpha, bias), low, high);
  }
  // The stores of a tile hop about, so the next tile's part of D is asked for in the order of memory.
  const float* const ahead = tile + kFrames * (hop + e);
  HONE_UNROLL for (int64_t i = 0; i < kFrames * kLanes<float>; i += kCacheLine / sizeof(float))
      __builtin_prefetch(ahead + i);
  float* to = tile + e;
  HONE_UNROLL for (const Vec<float>& sum : sums) {
    store(sum, to);
    to += hop;
    asm("" : "+r"(to));  // One running pointer: one for each frame would not fit in registers.
  }
}

// `count` tiles of kFrames frames, from `frame` on.
template <int kFrames, int kTaps>
HWY_NOINLINE void sum_tiles(const FrameSums& s, int64_t frame, int64_t count) {
  const Tag<float> d;
  const float* slots = s.slots + frame * kSlot;
  float* tile = s.d + frame * s.hop;
  const int64_t last = s.elements - kLanes<float>;
  const auto whole = [&](Vec<float> sum, float* to) HWY_ATTR { hn::StoreU(sum, d, to); };
  // A frame that is shorter than a vector runs on into the next ones, which then overwrite it.
  const float* const end = s.d + (s.frames - 1) * s.hop + s.elements;
  const auto short_frame = [&](Vec<float> sum, float* to) HWY_ATTR {
    end - to >= kLanes<float> ? hn::StoreU(sum, d, to) : store_first(sum, d, to, s.elements);
  };
  for (; count > 0; --count, slots += kFrames * kSlot, tile += kFrames * s.hop) {
    if (HWY_UNLIKELY(last < 0)) {
      sum_vectors<kFrames, kTaps>(s, slots, tile, 0, short_frame);
      continue;
    }
    const int64_t* offset = s.vector_offsets;
    for (int64_t e = 0; e < last; e += kLanes<float>) sum_vectors<kFrames, kTaps>(s, slots + *offset++, tile, e, whole);
    sum_vectors<kFrames, kTaps>(s, slots + s.last_offset, tile, last, whole);
  }
}

// A last tile that would be more than half full is moved back, and repeats some frames. Fewer go to smaller tiles.
template <int kFrames, int kTaps>
HWY_INLINE void sum_frames_from(const FrameSums& s, int64_t frame) {
  const int64_t count = (s.frames - frame) / kFrames, rest = (s.frames - frame) % kFrames;
  if (count > 0) sum_tiles<kFrames, kTaps>(s, frame, count);
  if constexpr (kFrames > 1) {
    if (rest > kFrames / 2 && s.frames >= kFrames) return sum_tiles<kFrames, kTaps>(s, s.frames - kFrames, 1);
    if (rest > 0) sum_frames_from<kFrames / 2, kTaps>(s, s.frames - rest);
  }
}

void sum_frames(const FrameSums& s) {
  constexpr int kMostFrames = 8;  // Their sums hide the latency of two multiply-adds a cycle.
  s.taps == 2 ? sum_frames_from<kMostFrames, 2>(s, 0) : sum_frames_from<kMostFrames, 1>(s, 0);
}

const UpsampleKernels& all_upsample_kernels() {
  static constexpr UpsampleKernels kKernels{spread, sum_frames};
  return kKernels;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

const UpsampleKernels& upsample_kernels(Isa isa) { return HONE_FOR_ISA(isa, all_upsample_kernels)(); }

}  // namespace hone::impl::cpu
#endif
