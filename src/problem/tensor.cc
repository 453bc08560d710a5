#include "problem/tensor.h"

#include <algorithm>

namespace hone::impl {
namespace {

// Gives strides to the dimensions in `order`, innermost first. The one at `leading` gets `pitch`, unless kDense.
void lay_out(Tensor& tensor, std::initializer_list<int> order, int leading = -1, int64_t pitch = kDense) {
  int64_t stride = 1;
  for (const int i : order) {
    if (i == leading && pitch != kDense) stride = pitch;
    tensor.dims[i].stride = stride;
    stride *= tensor.dims[i].extent;
  }
}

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

Tensor matrices(Type type, int64_t batch, int64_t rows, int64_t columns, Order order, int64_t pitch, int64_t stride) {
  Tensor tensor{type, {{{batch}, {}, {}, {rows}, {columns}, {}}}};
  if (order == Order::row) {
    lay_out(tensor, {5, 4, 3, 2, 1, 0}, Tensor::kRow, pitch);
  } else {
    lay_out(tensor, {5, 3, 4, 2, 1, 0}, Tensor::kChannel, pitch);
  }
  if (stride != kDense) tensor.dims[Tensor::kOuter].stride = stride;
  return tensor;
}

Tensor vector_of(Type type, int64_t length) { return matrices(type, 1, 1, length, Order::row, kDense, kDense); }

Type vector_type(const Problem& p) {
  const bool wide = p.acc == Type::f64;
  if (p.parts() == 1) return wide ? Type::f64 : Type::f32;
  return p.parts() == 4 ? Type::qf32 : wide ? Type::cf64 : Type::cf32;
}

}  // namespace

int64_t Tensor::elements() const {
  int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.extent;
  return count;
}

int64_t Tensor::span() const {
  int64_t last = 0;
  for (const Dim& dim : dims) last += (dim.extent - 1) * dim.stride;
  return elements() == 0 ? 0 : last + 1;
}

bool Tensor::overlaps_itself() const {
  const std::vector<Dim> outermost_first = runs();
  int64_t covered = 1;
  for (size_t i = outermost_first.size(); i-- > 0;) {
    if (outermost_first[i].stride < covered) return true;
    covered += (outermost_first[i].extent - 1) * outermost_first[i].stride;
  }
  return false;
}

int64_t Tensor::channel_offset(int64_t channel) const {
  const int64_t lanes = dims[kLane].extent;
  if (lanes == 1) return channel * dims[kChannel].stride;
  return channel / lanes * dims[kChannel].stride + channel % lanes * dims[kLane].stride;
}

Tensor Tensor::with_lanes(int64_t lanes) const {
  if (dims[kLane].extent == lanes) return *this;
  Tensor split = *this;
  split.dims[kLane] = {lanes, dims[kChannel].stride};
  split.dims[kChannel] = {dims[kChannel].extent / lanes, dims[kChannel].stride * lanes};
  return split;
}

void append_joined(std::vector<Dim>& outer, Dim inner) {
  if (!outer.empty() && outer.back().stride == inner.extent * inner.stride) {
    outer.back() = {outer.back().extent * inner.extent, inner.stride};
  } else {
    outer.push_back(inner);
  }
}

std::vector<Dim> Tensor::runs() const {
  std::vector<Dim> sorted, joined;
  std::ranges::copy_if(dims, std::back_inserter(sorted), [](Dim dim) { return dim.extent > 1 && dim.stride != 0; });
  std::ranges::sort(sorted, std::greater(), &Dim::stride);
  for (const Dim& dim : sorted) append_joined(joined, dim);
  return joined;
}

Tensor tensor_of(const Problem& p, int64_t id) {
  if (id == uid::bias || id == uid::scale) return vector_of(vector_type(p), p.channels());
  if (id == uid::reduced) return vector_of(Type::f32, p.channels());
  if (p.is_conv()) {
    constexpr std::array<std::string_view, 3> kRoles{"xwy", "ywx", "yxw"};  // A, B and D by direction.
    const std::string_view roles = kRoles[static_cast<size_t>(p.conv.dir)];
    if (id == uid::a) return conv_tensor(p.conv, roles[0], p.type_a, p.lda);
    if (id == uid::b) return conv_tensor(p.conv, roles[1], p.type_b, p.ldb);
    return conv_tensor(p.conv, roles[2], p.type_d, p.ldd);
  }
  const GemmShape& g = p.gemm;
  if (id == uid::a) return matrices(p.type_a, g.batch, g.m, g.k, g.a, p.lda, g.stride_a);
  if (id == uid::b) return matrices(p.type_b, g.batch, g.k, g.n, g.b, p.ldb, g.stride_b);
  return matrices(p.type_d, g.batch, g.m, g.n, g.d, p.ldd, g.stride_d);
}

bool uses(const Problem& p, int64_t id) {
  const std::array<bool, kUidLimit> used{false, true, true, p.beta != 0.0, true, p.bias, p.pre_act, p.reduce, p.scale};
  return id > 0 && id < kUidLimit && used[id];
}

std::vector<int64_t> used_uids(const Problem& problem) {
  std::vector<int64_t> ids;
  for (int64_t id = 1; id < kUidLimit; ++id) {
    if (uses(problem, id)) ids.push_back(id);
  }
  return ids;
}

std::string_view uid_name(int64_t id) {
  constexpr std::array<std::string_view, kUidLimit> kNames{"?",    "A",       "B",       "C",    "D",
                                                           "BIAS", "PRE_ACT", "REDUCED", "SCALE"};
  return kNames[id > 0 && id < kUidLimit ? id : 0];
}

int64_t interleave(Layout layout) { return layout == Layout::nc32hw32 ? 32 : layout == Layout::nc64hw64 ? 64 : 1; }

}  // namespace hone::impl
