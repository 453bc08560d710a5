#include "backends/cpu/primitives/nest.h"

#include <algorithm>
#include <cstdlib>

namespace hone::impl::cpu::primitives {

bool Loop::continues(const Loop& inner) const {
  return std::equal(strides.begin(), strides.end(), inner.strides.begin(),
                    [&](int64_t outer_stride, int64_t stride) { return outer_stride == stride * inner.extent; });
}

Loop Loop::in_blocks(int64_t size) const {
  Loop blocks{ceil_div(extent, size), strides};
  for (int64_t& stride : blocks.strides) stride *= size;
  return blocks;
}

Nest nest_of(const Primitive& primitive, Range axes, size_t leader) {
  const auto tensor = [&](size_t id) -> const Strided& {
    return id == 0 ? primitive.output : primitive.inputs[id - 1];
  };
  // An axis along which the leader repeats goes outside.
  const auto place = [&](const Loop& loop) { return uint64_t(std::abs(loop.strides[leader])) - 1; };
  Nest sorted;
  sorted.reserve(axes.size() + 2);
  for (int64_t axis = axes.begin; axis < axes.end; ++axis) {
    Loop loop{tensor(leader).extents[axis]};
    if (loop.extent == 1) continue;
    for (size_t id = 0; id <= primitive.inputs.size(); ++id) {
      const Strided& each = tensor(id);
      if (size_t(axis) < each.strides.size()) loop.strides[id] = each.strides[axis] * bytes_of(each.type, 1);
    }
    const auto is_outside = [&](const Loop& other) { return place(other) >= place(loop); };
    sorted.insert(std::find_if(sorted.begin(), sorted.end(), is_outside), loop);
  }
  for (size_t outer = sorted.size(); outer-- > 1;) {
    if (!sorted[outer].continues(sorted[outer - 1])) continue;
    sorted[outer - 1].extent *= take_loop(sorted, outer).extent;
  }
  return sorted;
}

int64_t steps_of(const Nest& nest) {
  int64_t steps = 1;
  for (const Loop& loop : nest) steps *= loop.extent;
  return steps;
}

Loop take_loop(Nest& nest, size_t index) {
  if (index >= nest.size()) return {};
  const Loop loop = nest[index];
  nest.erase(nest.begin() + int64_t(index));
  return loop;
}

size_t loop_for_rows(const Nest& nest, int64_t columns) {
  constexpr int64_t kWorthACall = 128;
  size_t longest = 0;
  for (size_t loop = 0; loop < nest.size(); ++loop) {
    if (nest[loop].extent * columns >= kWorthACall) return loop;
    if (nest[loop].extent > nest[longest].extent) longest = loop;
  }
  return longest;
}

int64_t block_size(int64_t extent, int64_t most, int64_t multiple, int64_t shares) {
  if (extent <= 1 || most <= 1) return 1;
  if (most < multiple) multiple = 1;
  const int64_t blocks = round_up(extent <= most ? 1 : ceil_div(extent, most / multiple * multiple), shares);
  return std::min(extent, round_up(ceil_div(extent, blocks), multiple));
}

}  // namespace hone::impl::cpu::primitives
