#include "backends/cpu/microkernels/gradient_line.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/microkernels/gradient_line.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/microkernels/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace hone::impl::cpu::HWY_NAMESPACE {

template <int kVectors>
HWY_INLINE void add_gradients(const GradientLine& line, int64_t tap, Range outputs, int64_t channel, int64_t count) {
  const Tag<float> d;
  float* to = line.sums + tap * line.sum_pitch + channel;
  const float* x = line.x + line.axis.position(outputs.begin, tap) * line.axis.a_pitch + channel;
  const float* dy = line.dy + outputs.begin * line.axis.d_pitch + channel;
  Vec<float> sums[kVectors];
  HONE_UNROLL for (auto& sum : sums) sum = hn::Zero(d);
  for (int64_t o = 0; o < outputs.size(); ++o, x += line.axis.stride * line.axis.a_pitch, dy += line.axis.d_pitch) {
    HONE_UNROLL for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load_first(d, x + v * kLanes<float>, count), load_first(d, dy + v * kLanes<float>, count),
                           sums[v]);
    }
  }
  HONE_UNROLL for (int v = 0; v < kVectors; ++v, to += kLanes<float>)
      hn::StoreU(hn::Add(sums[v], hn::LoadU(d, to)), d, to);
}

void add_gradient_line(const GradientLine& given) {
  const GradientLine line = given;
  for (int64_t tap = 0; tap < line.axis.taps; ++tap) {
    const Range outputs = line.axis.outputs_inside(tap);
    int64_t channel = 0;
    for (; channel + 4 * kLanes<float> <= line.channels; channel += 4 * kLanes<float>) {
      add_gradients<4>(line, tap, outputs, channel, kLanes<float>);
    }
    for (; channel < line.channels; channel += kLanes<float>) {
      add_gradients<1>(line, tap, outputs, channel, std::min(kLanes<float>, line.channels - channel));
    }
  }
}

}  // namespace hone::impl::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hone::impl::cpu {

void (*gradient_line_kernel(Isa isa))(const GradientLine&) { return HONE_FOR_ISA(isa, add_gradient_line); }

}  // namespace hone::impl::cpu
#endif
