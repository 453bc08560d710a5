#include "backends/gpu/primitives/vectors.h"

#include <algorithm>
#include <numeric>

#include "backends/gpu/macros.h"

namespace hone::impl::gpu {
namespace {

constexpr int64_t kWidestAccess = 16;

// How a kernel meets one tensor.
struct VectorAccess {
  VectorAccess(const JointAxes& axes, const JointAxes& others, const StageTensor& tensor)
      : size(bytes_of(tensor.type, 1)), step(axes.empty() ? 0 : axes.back().strides[tensor.argument]) {
    if (step == 1) at_once = std::max<int64_t>(std::gcd(tensor.alignment, kWidestAccess) / size, 1);
    const auto move_along = [&](const JointAxis& axis) {
      at_once = std::gcd(at_once, axis.strides[tensor.argument]);
      repeats = repeats || axis.strides[tensor.argument] == 0;
    };
    std::ranges::for_each(others, move_along);
    for (size_t i = 0; i + 1 < axes.size(); ++i) move_along(axes[i]);
  }

  int64_t size;         // Of an element.
  int64_t step;         // From one lane to the next.
  int64_t at_once = 1;  // The most elements that an access can take, wherever the kernel is along the other axes.
  bool repeats = false;
};

}  // namespace

int64_t vector_width(const JointAxes& axes, const JointAxes& others, const std::vector<StageTensor>& tensors,
                     size_t leader) {
  int64_t width = axes.empty() ? 1 : std::gcd(axes.back().extent, kWidestAccess);
  for (const StageTensor& tensor : tensors) {
    const VectorAccess access(axes, others, tensor);
    if (tensor.argument == leader || (tensor.argument == 0 && access.step == 1))
      width = std::min(width, access.at_once);
    // A tensor that repeats, such as a bias in f32, comes from a cache, and so may take two accesses.
    if (access.step != 0) width = std::min(width, (access.repeats ? 2 : 1) * kWidestAccess / access.size);
  }
  return width;
}

std::string take_vectors(JointAxes& axes, const JointAxes& others, const std::vector<StageTensor>& tensors,
                         int64_t width) {
  std::string macros = define("WIDTH", width);
  for (const StageTensor& tensor : tensors) {
    const VectorAccess access(axes, others, tensor);
    macros += define(fmt::format("STEP_{}", tensor.argument), width == 1 ? 0 : access.step) +
              define(fmt::format("ALIGNMENT_{}", tensor.argument), std::min(width, access.at_once) * access.size);
  }
  if (width > 1) {
    axes.back().extent /= width;
    for (int64_t& stride : axes.back().strides) stride *= width;
  }
  return macros;
}

}  // namespace hone::impl::gpu
