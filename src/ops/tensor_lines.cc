#include "ops/tensor_lines.h"

#include "base/integers.h"

namespace hone::impl {

void for_each_line(const Tensor& tensor, const ParallelFor& parallel_for,
                   const std::function<void(const Point&)>& visit) {
  constexpr int64_t kElementsPerTask = 1 << 16;
  if (tensor.elements() == 0) return;
  const Spatial sizes{tensor.dims[1].extent, tensor.dims[2].extent, tensor.dims[3].extent};
  const Dim& outer = tensor.dims[Tensor::kOuter];
  const int64_t lines = (outer.stride == 0 ? 1 : outer.extent) * volume(sizes);
  const int64_t per_task = bits(tensor.type) < 8 ? lines : ceil_div(kElementsPerTask, tensor.channels());
  parallel_for(ceil_div(lines, per_task), [&](int64_t task) {
    const Range own = block_of(lines, per_task, task);
    for (int64_t line = own.begin; line < own.end; ++line) visit(point_of(line, sizes));
  });
}

}  // namespace hone::impl
