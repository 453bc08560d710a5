#include "backends/cpu/microkernels/rectangles.h"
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

  int64_t most_taps() const { return std::min(filter, size); }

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
        element_bytes_(bytes_of(primitive.output.type, 1)),
        axes_{axis_of(op, 0), axis_of(op, 1), axis_of(op, 2)},
        shares_(
            output_.pixels(),
            output_.pixels() * output_.channels * axes_[0].most_taps() * axes_[1].most_taps() * axes_[2].most_taps(),
            processor),
        copy_(rectangle_copy(processor.isa, element_bytes_)) {
    const WindowKernels& kernels = window_kernels(processor.isa, primitive.output.type);
    kernel_ = op.kind == Pooling::max ? kernels.max : kernels.average;
    // In two passes, an output pixel takes the taps of `stride` columns, and one more for each column of its window.
    const int64_t height = axes_[0].most_taps() * axes_[1].most_taps(), width = axes_[2].most_taps();
    const int64_t room = kColumnsBytes / kCacheLine / input_.sizes[2] * kCacheLine / element_bytes_;
    const bool rounds_twice = op.kind == Pooling::average && element_bytes_ < 4;
    if (2 * (std::min(axes_[2].stride, width) * height + width) < height * width && room > 0 && !rounds_twice) {
      column_channels_ = block_size(input_.channels, room, kCacheLine / element_bytes_);
    }
  }

 private:
  static constexpr int64_t kColumnsBytes = 16 << 10;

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
        const PoolAxis::Taps depth = axes_[0].taps_at(z), height = axes_[1].taps_at(y);
        PoolRun run{};
        run.from =
            tensors[1] + n * input_.batch_stride + depth.first * input_.strides[0] + height.first * input_.strides[1];
        run.to = to;
        run.channels = input_.channels;
        run.taps = {depth.count, height.count, 1};
        run.tap_steps = {axes_[0].dilation * input_.strides[0], axes_[1].dilation * input_.strides[1], 0};
        const double divisor = double(depth.divisor) * double(height.divisor);
        column_channels_ > 0 ? pool_columns_first(run, divisor, xs) : pool_line(run, input_.strides[2], divisor, xs);
      });
    });
  }

  // Wide windows that overlap share the results of their columns.
  void pool_columns_first(const PoolRun& line, double divisor, Range xs) const {
    alignas(kCacheLine) std::byte columns[kColumnsBytes];
    const PoolAxis& axis = axes_[2];
    const int64_t end = (xs.end - 1) * axis.stride + (axis.filter - 1) * axis.dilation + 1;
    const Range read = intersect({0, axis.size}, {xs.begin * axis.stride - axis.pad, end - axis.pad});
    for (int64_t c = 0; c < input_.channels; c += column_channels_) {
      const int64_t channels = std::min(column_channels_, input_.channels - c), step = channels * element_bytes_;
      kernel_({line.from + c * element_bytes_ + read.begin * input_.strides[2], columns + read.begin * step,
               input_.strides[2], step, read.size(), channels, line.taps, line.tap_steps, 1});
      pool_line({columns, line.to + c * element_bytes_, 0, 0, 0, channels, {1, 1, 1}, {}, 0}, step, divisor, xs);
    }
  }

  // `line` has the addresses, the channels and the taps of the outer axes. Its pixels lie `step` bytes apart.
  void pool_line(const PoolRun& line, int64_t step, double outer_divisor, Range xs) const {
    PoolRun run = line;
    run.from_step = axes_[2].stride * step;
    run.to_step = output_.strides[2];
    run.tap_steps[2] = axes_[2].dilation * step;
    for (int64_t position = xs.begin; position < xs.end; position += run.pixels) {
      const PoolAxis::Taps x = axes_[2].taps_at(position);
      const double divisor = outer_divisor * double(x.divisor);
      run.from = line.from + x.first * step;
      run.to = line.to + (position - xs.begin) * run.to_step;
      run.pixels = axes_[2].inner.contains(position) ? std::min(xs.end, axes_[2].inner.end) - position : 1;
      run.taps[2] = x.count;
      run.factor = divisor > 0 ? 1 / divisor : 0;
      run.pixels > 1 && step == run.channels* element_bytes_ ? pool_adjacent(run, step) : kernel_(run);
    }
  }

  // Without gaps between them, the pixels of a run are like the channels of one. Few channels fill the vectors that
  // way, even though a stride then computes windows that are dropped.
  void pool_adjacent(const PoolRun& run, int64_t pixel_bytes) const {
    PoolRun joined = run;
    joined.pixels = 1;
    joined.channels = run.pixels * run.channels;
    if (run.from_step == pixel_bytes && run.to_step == pixel_bytes) return kernel_(joined);
    if (run.from_step > kCacheLine / 2) return kernel_(run);
    alignas(kCacheLine) std::byte windows[kPage];
    joined.to = windows;
    for (int64_t first = 0, most = kPage / run.from_step; first < run.pixels; first += most) {
      const int64_t pixels = std::min(most, run.pixels - first);
      joined.from = run.from + first * run.from_step;
      joined.channels = ((pixels - 1) * axes_[2].stride + 1) * run.channels;
      kernel_(joined);
      copy_({windows, run.from_step, element_bytes_, run.to + first * run.to_step, run.to_step, element_bytes_, pixels,
             run.channels});
    }
  }

  Image input_, output_;
  int64_t element_bytes_;
  int64_t column_channels_ = 0;  // How many at a time have their columns pooled first, or 0 if that does not pay.
  std::array<PoolAxis, kAxes> axes_;
  Shares shares_;
  RectangleCopy copy_;
  void (*kernel_)(const PoolRun&);
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const PoolStep& step, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<PoolKernel>(step.op, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
