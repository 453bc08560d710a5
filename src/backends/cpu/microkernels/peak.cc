#include "backends/cpu/microkernels/peak.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/peak.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

double spin(int64_t rounds) {
  constexpr int kChains = kRegisters - 4;
  const Tag<float> d;
  volatile float unknown = 0.5F;  // The compiler may neither predict the sums nor drop them.
  const Vec<float> half = hn::Set(d, unknown);
  Vec<float> sums[kChains];
  HONE_UNROLL for (auto& sum : sums) sum = hn::Set(d, unknown);
  for (int64_t round = 0; round < rounds; ++round) {
    HONE_UNROLL for (auto& sum : sums) sum = hn::MulAdd(sum, half, half);
  }
  HONE_UNROLL for (const auto& sum : sums) unknown = hn::GetLane(sum);
  return 2.0 * kChains * kLanes<float> * double(rounds);
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

double spin_multiply_adds(Isa isa, int64_t rounds) { return HONE_FOR_ISA(isa, spin)(rounds); }

}  // namespace hone::impl::cpu
#endif
