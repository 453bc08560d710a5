// A convolution's output size, its tensors, the work in it, and its sizes at run time.
#include <algorithm>
#include <numeric>

#include "base/integers.h"
#include "ops/conv/conv.h"
#include "ops/strides.h"

namespace hone::impl {
namespace {

// The role is x for the input, w for the filter and y for the output of the forward convolution.
Tensor conv_tensor(const ConvShape& s, char role, Type type, int64_t pitch) {
  const bool filter = role == 'w';
  const Spatial size = filter ? s.filter : role == 'x' ? s.in : s.out();
  const int64_t channels = filter ? s.c / s.groups : role == 'x' ? s.c : s.k, lanes = interleave(s.layout);
  Tensor tensor{type, {{{filter ? s.k : s.n}, {size[0]}, {size[1]}, {size[2]}, {channels / lanes}, {lanes}}}};
  if (s.layout == Layout::nhwc) {
    lay_out(tensor, {5, 4, 3, 2, 1, 0}, Tensor::kRow, pitch);
  } else if (filter && lanes > 1) {
    lay_out(tensor, {5, 0, 3, 2, 1, 4});
  } else {
    lay_out(tensor, {5, 3, 2, 1, 4, 0});
  }
  return tensor;
}

}  // namespace

Spatial ConvShape::out() const {
  Spatial sizes;
  for (int i = 0; i < kAxes; ++i) sizes[i] = floor_div(in[i] + pad[i] + pad_end[i] - reach(i), stride[i]) + 1;
  return sizes;
}

int64_t interleave(Layout layout) { return layout == Layout::nc32hw32 ? 32 : layout == Layout::nc64hw64 ? 64 : 1; }

Tensor ConvDefinition::tensor(const Problem& problem, int64_t id) const {
  constexpr std::array<std::string_view, 3> kRoles{"xwy", "ywx", "yxw"};  // Of A, B and D, by direction.
  const std::string_view roles = kRoles[static_cast<size_t>(problem.conv.dir)];
  if (id == uid::a) return conv_tensor(problem.conv, roles[0], problem.type_a, problem.lda);
  if (id == uid::b) return conv_tensor(problem.conv, roles[1], problem.type_b, problem.ldb);
  return conv_tensor(problem.conv, roles[2], problem.type_d, problem.ldd);
}

int64_t ConvDefinition::channels(const Problem& problem) const {
  return problem.conv.dir == Direction::dgrad ? problem.conv.c : problem.conv.k;
}

int64_t ConvDefinition::terms(const Problem& problem) const {
  const ConvShape& s = problem.conv;
  if (s.dir == Direction::wgrad) return s.n * volume(s.out());
  const bool forward = s.dir == Direction::fprop;
  const Spatial sources = forward ? s.in : s.out();
  int64_t count = (forward ? s.c : s.k) / s.groups;
  for (int i = 0; i < kAxes; ++i) {
    const int64_t tap_step = forward ? 1 : s.stride[i] / std::gcd(s.stride[i], s.dilation[i]);
    count *= std::min(ceil_div(s.filter[i], tap_step), sources[i]);
  }
  return count;
}

double ConvDefinition::multiply_adds(const Problem& problem) const {
  const ConvShape& s = problem.conv;
  const int64_t weights = s.k * (s.c / s.groups) * volume(s.filter);
  return double(s.n * volume(s.out())) * double(weights);
}

RuntimeSizes ConvDefinition::runtime_sizes(const Problem& problem) const {
  const ConvShape& s = problem.conv;
  return {s.n, s.in[0], s.in[1], s.in[2]};
}

void ConvDefinition::set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const {
  problem.conv.n = sizes[0];
  problem.conv.in = {sizes[1], sizes[2], sizes[3]};
}

}  // namespace hone::impl
