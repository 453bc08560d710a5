#include "backends/cpu/microkernels/correlation.h"

#include <numeric>

#include "base/fail.h"
#include "ops/tensors.h"

namespace hone::impl::cpu {
namespace {

// Joins outer axes to x for as long as the windows are single pixels that follow each other in memory.
Correlation flattened(Correlation c) {
  Axis& x = c.axes[kX];
  for (int i = kX - 1; i >= 0 && x.pointwise() && c.axes[i].pointwise(); --i) {
    const Axis& outer = c.axes[i];
    if (x.out == 1)
      x = outer;
    else if (outer.out > 1 && (outer.a_pitch != x.in * x.a_pitch || outer.d_pitch != x.out * x.d_pitch))
      break;
    else
      x.in = x.out *= outer.out;
    c.axes[i] = {};
  }
  return c;
}

Correlation forward_of(const ConvShape& s, const Tensor& x, const Tensor& w, const Tensor& y) {
  Correlation c;
  c.groups = s.groups;
  c.channels = c.a_group = s.c / s.groups;
  c.features = c.d_group = c.bias_group = s.k / s.groups;
  c.b_channel = 1;
  c.b_feature = w.dims[Tensor::kOuter].stride;
  c.b_group = c.features * c.b_feature;
  c.axes[0] = {.in = s.n, .out = s.n, .a_pitch = x.dims[0].stride, .d_pitch = y.dims[0].stride};
  const Spatial out = s.out();
  for (int i = 0; i < kAxes; ++i) {
    const int64_t tap_pitch = w.dims[i + 1].stride;
    c.axes[i + 1] = {s.in[i],
                     out[i],
                     s.filter[i],
                     out[i] > 1 ? s.stride[i] : 1,
                     s.filter[i] > 1 ? s.dilation[i] : 1,
                     -s.pad[i],
                     x.dims[i + 1].stride,
                     s.flip ? -tap_pitch : tap_pitch,
                     y.dims[i + 1].stride};
    if (s.flip) c.b_origin += (s.filter[i] - 1) * tap_pitch;
  }
  return c;
}

// The inputs of `forward` at phase, phase + stride and so on take their gradients from evenly spaced taps, so they are
// a correlation of stride 1 over the outputs, with those taps in reverse.
void set_phase(Correlation& c, int i, const Axis& forward, int64_t phase) {
  const int64_t stride = forward.stride, common = std::gcd(stride, forward.dilation), tap_step = stride / common;
  int64_t last = forward.taps - 1;
  while (last >= 0 && (phase - forward.position(0, last)) % stride != 0) --last;
  c.axes[i] = {.in = forward.out,
               .out = ceil_div(forward.in - phase, stride),
               .taps = last < 0 ? 0 : last / tap_step + 1,
               .dilation = forward.dilation / common,
               .origin = (phase - forward.position(0, last)) / stride,
               .a_pitch = forward.d_pitch,
               .b_pitch = last < tap_step ? 0 : -tap_step * forward.b_pitch,
               .d_pitch = std::min(stride, forward.in) * forward.a_pitch};
  c.b_origin += last * forward.b_pitch;
  c.d_origin += phase * forward.a_pitch;
}

// The axes beyond `last_axis` are left as they are in `forward`.
std::vector<Correlation> gradient_phases(const Correlation& forward, int last_axis) {
  constexpr int64_t kMostPhases = 1 << 16;  // Each is planned by itself, in about 4 KB.
  int64_t count = 1;
  for (int i = kZ; i <= last_axis; ++i) count *= std::min(forward.axes[i].stride, forward.axes[i].in);
  if (count > kMostPhases)
    fail(Status::unsupported, "the strides of this data gradient multiply to {}, and the CPU's limit is {}", count,
         kMostPhases);
  Correlation reversed = forward;
  std::swap(reversed.channels, reversed.features);
  std::swap(reversed.a_group, reversed.d_group);
  std::swap(reversed.b_channel, reversed.b_feature);
  std::swap(reversed.axes[0].a_pitch, reversed.axes[0].d_pitch);
  reversed.bias_group = reversed.features;
  std::vector<Correlation> phases{reversed};
  for (int i = kZ; i <= last_axis; ++i) {
    std::vector<Correlation> finer;
    for (const Correlation& coarse : phases) {
      for (int64_t phase = 0; phase < std::min(forward.axes[i].stride, forward.axes[i].in); ++phase) {
        set_phase(finer.emplace_back(coarse), i, forward.axes[i], phase);
      }
    }
    phases = std::move(finer);
  }
  return phases;
}

std::vector<Correlation> data_gradient_of(const Correlation& forward) {
  std::vector<Correlation> phases = gradient_phases(forward, kX);
  std::ranges::transform(phases, phases.begin(), flattened);
  return phases;
}

Correlation filter_gradient_of(const Correlation& forward, const Tensor& y) {
  Correlation c;
  c.axes[kX] = {.in = forward.features, .out = forward.features, .a_pitch = 1, .d_pitch = forward.b_feature};
  c.groups = forward.groups;
  c.channels = forward.pixels();
  c.features = forward.taps() * forward.channels;
  c.a_group = forward.d_group;
  c.a_channel = y.dims[Tensor::kRow].stride;
  c.b_group = forward.a_group;
  c.b_channel = forward.axes[kX].a_pitch;
  c.b_feature = 1;
  c.d_group = forward.b_group;
  c.forward = std::make_shared<Correlation>(forward);
  return c;
}

Correlation product_of(const GemmShape& s, const Tensor& a, const Tensor& b, const Tensor& d) {
  constexpr int kBatch = Tensor::kOuter, kRow = Tensor::kRow, kColumn = Tensor::kChannel;
  Correlation c;
  c.axes[kX] = {.in = s.m, .out = s.m, .a_pitch = a.dims[kRow].stride, .d_pitch = d.dims[kRow].stride};
  c.groups = s.batch;
  c.channels = s.k;
  c.features = s.n;
  c.a_group = a.dims[kBatch].stride;
  c.a_channel = s.k > 1 ? a.dims[kColumn].stride : 1;
  c.b_group = b.dims[kBatch].stride;
  c.b_channel = s.k > 1 ? b.dims[kRow].stride : 1;
  c.b_feature = s.n > 1 ? b.dims[kColumn].stride : 1;
  c.d_group = d.dims[kBatch].stride;
  if (c.b_group != 0 || c.groups == 1) return c;
  // Products that share their B are one product with more rows.
  c.axes[kX - 1] = {.in = c.groups, .out = c.groups, .a_pitch = c.a_group, .d_pitch = c.d_group};
  c.groups = 1;
  return flattened(c);
}

}  // namespace

int64_t Correlation::b_offset(int64_t tap) const {
  int64_t offset = b_origin;
  for (int i = kX; tap > 0; tap /= axes[i--].taps) offset += tap % axes[i].taps * axes[i].b_pitch;
  return offset;
}

std::array<int64_t, Correlation::kRank> Correlation::place(int64_t pixel) const {
  std::array<int64_t, kRank> at{};
  int i = kX;
  for (; pixel >= axes[i].out; pixel /= axes[i--].out) at[i] = pixel % axes[i].out;
  at[i] = pixel;
  return at;
}

int64_t Correlation::d_offset(int64_t pixel) const {
  const std::array<int64_t, kRank> at = place(pixel);
  int64_t offset = d_origin;
  for (int i = 0; i < kRank; ++i) offset += at[i] * axes[i].d_pitch;
  return offset;
}

std::vector<Correlation> correlations_of(const Problem& p) {
  const Tensor a = tensor_of(p, uid::a), b = tensor_of(p, uid::b), d = tensor_of(p, uid::d);
  if (d.elements() == 0) return {};
  if (!p.is_conv()) return {product_of(p.gemm, a, b, d)};
  if (p.conv.dir == Direction::dgrad) return data_gradient_of(forward_of(p.conv, d, b, a));
  if (p.conv.dir == Direction::wgrad) return {filter_gradient_of(flattened(forward_of(p.conv, b, d, a)), a)};
  return {flattened(forward_of(p.conv, a, b, d))};
}

std::vector<Correlation> line_correlations_of(const Problem& p) {
  if (!p.is_conv() || p.conv.dir != Direction::dgrad) return {};
  const Tensor a = tensor_of(p, uid::a), b = tensor_of(p, uid::b), d = tensor_of(p, uid::d);
  if (d.elements() == 0) return {};
  std::vector<Correlation> phases = gradient_phases(forward_of(p.conv, d, b, a), kY);
  for (Correlation& phase : phases) {
    Axis& x = phase.axes[kX];
    std::swap(x.in, x.out);
    std::swap(x.a_pitch, x.d_pitch);
    x.stride = p.conv.stride.back();  // Even for one input, so that it is the same at every size.
  }
  return phases;
}

}  // namespace hone::impl::cpu
