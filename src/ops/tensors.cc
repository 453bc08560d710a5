#include "ops/tensors.h"

#include <algorithm>

namespace hone::impl {
namespace {

// From uid::a on.
constexpr std::array<std::string_view, 8> kNames{"A", "B", "C", "D", "BIAS", "PRE_ACT", "REDUCED", "SCALE"};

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
  const std::array<bool, kNames.size()> used{true, true, p.beta != 0.0, true, p.bias, p.pre_act, p.reduce, p.scale};
  return !uid_name(id).empty() && used[id - uid::a];
}

std::vector<int64_t> used_uids(const Problem& problem) {
  std::vector<int64_t> ids;
  for (int64_t id = uid::a; !uid_name(id).empty(); ++id) {
    if (uses(problem, id)) ids.push_back(id);
  }
  return ids;
}

TensorTable tensors_of(const Problem& problem) {
  TensorTable table;
  for (const int64_t id : used_uids(problem)) {
    const Role role = is_output(id) ? Role::output : id == uid::b && problem.const_b ? Role::constant : Role::input;
    table.push_back({id, std::string(uid_name(id)), role, tensor_of(problem, id), id == uid::d ? uid::c : 0});
  }
  return table;
}

std::string_view uid_name(int64_t id) {
  return id >= uid::a && id - uid::a < std::ssize(kNames) ? kNames[id - uid::a] : "";
}

int64_t interleave(Layout layout) { return layout == Layout::nc32hw32 ? 32 : layout == Layout::nc64hw64 ? 64 : 1; }

}  // namespace hone::impl
