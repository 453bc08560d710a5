#include "backends/cpu/microkernels/windows.h"
#include "backends/cpu/primitives/image.h"

namespace hone::impl::cpu::primitives {
namespace {

// The windows along one axis.
struct PoolAxis {
  struct Taps {
    int64_t first;    // The position of the first that is in the image.
    int64_t count;    // Of those in the image.
    int64_t divisor;  // Of an average.
  };

  Taps taps_at(int64_t position) const {
    const int64_t start = position * stride - pad;
    if (inner.contains(position)) return {start, filter, filter};
    const auto before = [&](int64_t edge) { return std::clamp<int64_t>(ceil_div(edge - start, dilation), 0, filter); };
    const int64_t skipped = before(0), count = before(size) - skipped;
    return {count > 0 ? start + skipped * dilation : 0, count, counts_pad ? before(size + pad_end) : count};
  }

  int64_t size, filter, stride, dilation, pad, pad_end;
  bool counts_pad;
  // The positions whose windows lie wholly within the image.
  Range inner{ceil_div(pad, stride), floor_div(size + pad - (filter - 1) * dilation - 1, stride) + 1};
};

class PoolKernel final : public StepKernel {
 public:
  PoolKernel(const PoolOp& op, const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        input_(primitive.inputs[0]),
        output_(primitive.output),
        axes_{axis_of(op, 0), axis_of(op, 1), axis_of(op, 2)},
        shares_(output_.pixels(), output_.pixels() * output_.channels * volume(per_axis(op.filter, input_.rank, 1)),
                processor) {
    const WindowKernels& kernels = window_kernels(processor.isa, primitive.output.type);
    kernel_ = op.kind == Pooling::max ? kernels.max : kernels.average;
  }

 private:
  PoolAxis axis_of(const PoolOp& op, size_t axis) const {
    const auto of = [&](const Extents& list, int64_t unused) { return per_axis(list, input_.rank, unused)[axis]; };
    return {input_.sizes[axis],
            of(op.filter, 1),
            of(op.window.stride, 1),
            of(op.window.dilation, 1),
            of(op.window.pad, 0),
            of(op.window.pad_end, 0),
            op.count_pad};
  }

  void run_on(const Pointers& tensors, const Team& team) const override {
    shares_.for_each(team, [&](Range share) {
      output_.for_each_line(tensors[0], share, [&](int64_t n, int64_t z, int64_t y, Range xs, std::byte* to) {
        pool_line(tensors[1] + n * input_.batch_stride, axes_[0].taps_at(z), axes_[1].taps_at(y), xs, to);
      });
    });
  }

  void pool_line(const std::byte* image, PoolAxis::Taps z, PoolAxis::Taps y, Range xs, std::byte* to) const {
    const Spatial& strides = input_.strides;
    PoolRun run{};
    run.from_step = axes_[2].stride * strides[2];
    run.to_step = output_.strides[2];
    for (size_t axis = 0; axis < kAxes; ++axis) run.tap_steps[axis] = axes_[axis].dilation * strides[axis];
    // Without gaps between them, the pixels of a run are like the channels of one.
    const bool dense = run.from_step == input_.pixel_bytes && run.to_step == input_.pixel_bytes;
    for (int64_t position = xs.begin, pixels = 0; position < xs.end; position += pixels) {
      const PoolAxis::Taps x = axes_[2].taps_at(position);
      const int64_t divisor = z.divisor * y.divisor * x.divisor;
      pixels = axes_[2].inner.contains(position) ? std::min(xs.end, axes_[2].inner.end) - position : 1;
      run.from = image + z.first * strides[0] + y.first * strides[1] + x.first * strides[2];
      run.to = to + (position - xs.begin) * run.to_step;
      run.pixels = dense ? 1 : pixels;
      run.channels = dense ? pixels * input_.channels : input_.channels;
      run.taps = {z.count, y.count, x.count};
      run.factor = divisor > 0 ? 1 / double(divisor) : 0;
      kernel_(run);
    }
  }

  Image input_, output_;
  std::array<PoolAxis, kAxes> axes_;
  Shares shares_;
  void (*kernel_)(const PoolRun&);
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const PoolStep& step, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<PoolKernel>(step.op, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
