#include "backends/cpu/microkernels/windows.h"
#include "backends/cpu/primitives/image.h"
#include "engine/resize_taps.h"

namespace hone::impl::cpu::primitives {
namespace {

class ResizeKernel final : public StepKernel {
 public:
  ResizeKernel(const Resampling& resampling, const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        input_(primitive.inputs[0]),
        output_(primitive.output),
        kernel_(window_kernels(processor.isa, primitive.output.type).resize) {
    int64_t work = output_.pixels() * output_.channels;
    for (size_t axis = 0, missing = kAxes - input_.rank; axis < kAxes; ++axis) {
      ResizeTaps& taps = taps_[axis];
      taps = axis < missing ? ResizeTaps{1, {0}, {1}}
                            : resize_taps(resampling, axis - missing, input_.sizes[axis], output_.sizes[axis]);
      for (int64_t& source : taps.sources) source *= input_.strides[axis];
      work *= taps.count;
    }
    shares_ = Shares(output_.pixels(), work, processor);
  }

 private:
  static constexpr size_t kMostLines = 16;  // Those of a cubic resampling of a volume.

  void run_on(const Pointers& tensors, const Team& team) const override {
    shares_.for_each(team, [&](Range share) {
      output_.for_each_line(tensors[0], share, [&](int64_t n, int64_t z, int64_t y, Range xs, std::byte* to) {
        resize_line(tensors[1] + n * input_.batch_stride, z, y, xs, to);
      });
    });
  }

  void resize_line(const std::byte* image, int64_t z, int64_t y, Range xs, std::byte* to) const {
    const auto& [depth, height, width] = taps_;
    std::array<const std::byte*, kMostLines> lines;
    std::array<double, kMostLines> weights;
    int64_t count = 0;
    for (int64_t d = z * depth.count; d < (z + 1) * depth.count; ++d) {
      for (int64_t h = y * height.count; h < (y + 1) * height.count; ++h, ++count) {
        lines[count] = image + depth.sources[d] + height.sources[h];
        weights[count] = depth.weights[d] * height.weights[h];
      }
    }
    const int64_t first = xs.begin * width.count;
    kernel_({lines.data(), weights.data(), count, &width.sources[first], &width.weights[first], width.count, to,
             output_.strides[2], xs.size(), output_.channels});
  }

  Image input_, output_;
  std::array<ResizeTaps, kAxes> taps_{};  // Their sources are offsets in bytes.
  Shares shares_;
  void (*kernel_)(const ResizeRun&);
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const ResizeStep& step, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<ResizeKernel>(step.resampling, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
