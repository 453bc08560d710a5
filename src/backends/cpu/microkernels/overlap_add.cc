#include "backends/cpu/microkernels/overlap_add.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/overlap_add.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

// Part j of a row is its elements from j * hop on. These `frames` each add up the same `parts`, part j from row q - j.
// kParts is their number, or 0 for any, and then the last of them may be shorter than a hop.
template <class T, int kParts>
HWY_INLINE void add_frames(const OverlapAdd& add, Range frames, Range parts) {
  const Tag<T> d;
  const int64_t hop = add.hop, pitch = add.pitch / int64_t{sizeof(T)}, step = hop - pitch;
  const int64_t whole = kParts > 0 ? kParts : std::max<int64_t>(std::min(parts.end, add.length / hop) - parts.begin, 0);
  const int64_t rest = kParts == 0 && whole < parts.size() ? add.length % hop : 0;
  const T* from =
      reinterpret_cast<const T*>(add.first_row) + (frames.begin - add.rows.begin) * pitch + parts.begin * step;
  T* to = reinterpret_cast<T*>(add.sums) + (frames.begin - add.frames.begin) * hop;
  for (int64_t q = frames.begin; q < frames.end; ++q, from += pitch, to += hop) {
    // A last vector runs on into the next frame, which then overwrites it.
    for (int64_t e = 0; e < hop; e += kLanes<T>) {
      Vec<T> sum = kParts > 0 ? hn::LoadU(d, from + e) : hn::Zero(d);
      if constexpr (kParts > 0) {
        HONE_UNROLL for (int j = 1; j < kParts; ++j) sum = hn::Add(sum, hn::LoadU(d, from + j * step + e));
      } else {
        for (int64_t j = 0; j < whole; ++j) sum = hn::Add(sum, hn::LoadU(d, from + j * step + e));
      }
      if (e < rest) {
        const auto present = hn::FirstN(d, std::min(kLanes<T>, rest - e));
        sum = hn::Add(sum, hn::IfThenElseZero(present, hn::LoadU(d, from + whole * step + e)));
      }
      hn::StoreU(sum, d, to + e);
    }
  }
}

template <class T>
void overlap_add(const OverlapAdd& given) {
  const OverlapAdd add = given;
  const int64_t parts = ceil_div(add.length, add.hop);
  for (int64_t q = add.frames.begin; q < add.frames.end;) {
    const Range present = intersect({0, parts}, {q - add.rows.end + 1, q - add.rows.begin + 1});
    const Range alike{q, present.size() == parts ? std::min(add.frames.end, add.rows.end) : q + 1};
    if (present.size() == parts && add.length == add.hop) {
      add_frames<T, 1>(add, alike, present);
    } else if (present.size() == parts && add.length == 2 * add.hop) {
      add_frames<T, 2>(add, alike, present);
    } else {
      add_frames<T, 0>(add, alike, present);
    }
    q = alike.end;
  }
}

OverlapAddKernel overlap_add_for(Type type) {
  return type == Type::f32 ? overlap_add<float> : type == Type::f64 ? overlap_add<double> : overlap_add<uint32_t>;
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

OverlapAddKernel overlap_add_kernel(Type type, Isa isa) { return HONE_FOR_ISA(isa, overlap_add_for)(type); }

}  // namespace hone::impl::cpu
#endif
