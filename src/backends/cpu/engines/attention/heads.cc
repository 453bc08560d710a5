#include "backends/cpu/engines/attention/heads.h"

#include "ops/attention/attention.h"

namespace hone::impl::cpu {

HeadStrides::HeadStrides(const Problem& problem, int64_t id) {
  const Tensor tensor = tensor_of(problem, id);
  type = tensor.type == Type::boolean ? Type::u8 : tensor.type;
  element = bytes_of(type, 1);
  const auto stride = [&](int dim) {
    return id == uid::mask && tensor.dims[dim].extent == 1 ? 0 : tensor.dims[dim].stride * element;
  };
  batch = stride(Tensor::kOuter);
  head = stride(AttentionDefinition::kHeadDim);
  token = stride(Tensor::kRow);
}

AttentionLayout::AttentionLayout(const Problem& problem)
    : shape(problem.attention),
      q(problem, uid::a),
      k(problem, uid::b),
      v(problem, uid::value),
      mask(problem, uid::mask),
      d(problem, uid::d) {}

HeadGroup::HeadGroup(const AttentionLayout& layout, const Launch& launch, int64_t index) : layout_(layout) {
  const AttentionShape& s = layout.shape;
  const int64_t batch = index / s.kv_heads, kv_head = index % s.kv_heads, head = kv_head * s.group();
  // A tensor that is empty or absent may be null.
  const auto start = [&](int64_t id, const HeadStrides& strides, int64_t own_head) {
    const Address address = launch.tensors[id];
    return address.data == nullptr ? nullptr : address.pointer() + batch * strides.batch + own_head * strides.head;
  };
  q_ = start(uid::a, layout.q, head);
  k_ = start(uid::b, layout.k, kv_head);
  v_ = start(uid::value, layout.v, kv_head);
  mask_ = start(uid::mask, layout.mask, head);
  d_ = start(uid::d, layout.d, head);
}

}  // namespace hone::impl::cpu
