#include <span>

#include "backends/cpu/microkernels/windows.h"
#include "backends/cpu/primitives/image.h"
#include "engine/resize_taps.h"

namespace hone::impl::cpu::primitives {
namespace {

// Lines of the input are resampled along their length, and then blended. They are kept for the next lines of the
// output, which mostly need the same ones. So that they fit in the first cache, images are cut into strips.
class ResizeKernel final : public StepKernel {
 public:
  ResizeKernel(const Resampling& resampling, const Primitive& primitive, const Processor& processor)
      : StepKernel(primitive, processor),
        input_(primitive.inputs[0]),
        output_(primitive.output),
        element_bytes_(bytes_of(primitive.output.type, 1)),
        value_bytes_(std::max<int64_t>(element_bytes_, sizeof(float))),
        kernels_(window_kernels(processor.isa, primitive.output.type)) {
    for (size_t axis = 0, missing = kAxes - input_.rank; axis < kAxes; ++axis) {
      ResizeTaps& taps = taps_[axis];
      taps = axis < missing ? ResizeTaps{1, {0}, {1}}
                            : resize_taps(resampling, axis - missing, input_.sizes[axis], output_.sizes[axis]);
      for (int64_t& source : taps.sources) source *= input_.strides[axis];
    }
    lines_ = taps_[0].count * taps_[1].count;
    const int64_t room = (kLinesBytes / lines_ - kCacheLine) / value_bytes_;
    strip_channels_ = block_size(output_.channels, room);
    strip_pixels_ = block_size(output_.sizes[2], room / strip_channels_);
    shares_ = Shares(output_.pixels(), output_.pixels() * output_.channels * taps_[2].count, processor);
  }

 private:
  static constexpr int64_t kLinesBytes = 16 << 10;
  static constexpr size_t kMostLines = BlendRun::kMostLines;

  struct Strip {
    Range xs, channels;
    std::array<const std::byte*, kMostLines> sources;  // The line of the input that each slot holds.
    std::byte* slots;
  };

  void run_on(const Pointers& tensors, const Team& team) const override {
    shares_.for_each(team, [&](Range share) {
      // With nothing to blend or to round, pixels of whole vectors can go straight to the output.
      if (lines_ == 1 && element_bytes_ == value_bytes_ && output_.channels * element_bytes_ >= kCacheLine) {
        return output_.for_each_line(tensors[0], share, [&](int64_t n, int64_t z, int64_t y, Range xs, std::byte* to) {
          const std::byte* line = tensors[1] + n * input_.batch_stride + taps_[0].sources[z] + taps_[1].sources[y];
          resample(line, xs, output_.channels, to, output_.strides[2]);
        });
      }
      alignas(kCacheLine) std::byte slots[kLinesBytes];
      for (int64_t c = 0; c * strip_channels_ < output_.channels; ++c) {
        for (int64_t x = 0; x * strip_pixels_ < output_.sizes[2]; ++x) {
          Strip strip{
              block_of(output_.sizes[2], strip_pixels_, x), block_of(output_.channels, strip_channels_, c), {}, slots};
          resize_strip(tensors, share, strip);
        }
      }
    });
  }

  void resize_strip(const Pointers& tensors, Range share, Strip& strip) const {
    const int64_t skipped = strip.channels.begin * element_bytes_, step = output_.strides[2];
    const int64_t channels = strip.channels.size();
    const bool dense = step == channels * element_bytes_;
    output_.for_each_line(
        tensors[0] + skipped, share, [&](int64_t n, int64_t z, int64_t y, Range shared, std::byte* to) {
          const Range xs = intersect(shared, strip.xs);
          if (xs.size() == 0) return;
          std::array<const std::byte*, kMostLines> lines;
          std::array<double, kMostLines> weights;
          size_t count = 0;
          for (int64_t d = z * taps_[0].count; d < (z + 1) * taps_[0].count; ++d) {
            for (int64_t h = y * taps_[1].count; h < (y + 1) * taps_[1].count; ++h, ++count) {
              lines[count] = tensors[1] + skipped + n * input_.batch_stride + taps_[0].sources[d] + taps_[1].sources[h];
              weights[count] = taps_[0].weights[d] * taps_[1].weights[h];
            }
          }
          const std::array<const std::byte*, kMostLines> needed = lines;
          const int64_t offset = (xs.begin - strip.xs.begin) * channels * value_bytes_;
          for (size_t l = 0; l < count; ++l) lines[l] = resampled(needed[l], {needed.data(), count}, strip) + offset;
          kernels_.blend({lines.data(), weights.data(), lines_, to + (xs.begin - shared.begin) * step, step,
                          dense ? 1 : xs.size(), dense ? xs.size() * channels : channels});
        });
  }

  // The slot that holds a line. If none does, it takes one that holds no line that is needed.
  const std::byte* resampled(const std::byte* line, std::span<const std::byte* const> needed, Strip& strip) const {
    const auto slot_at = [&](int64_t slot) { return strip.slots + slot * (kLinesBytes / lines_); };
    int64_t unneeded = 0;
    for (int64_t slot = 0; slot < lines_; ++slot) {
      if (strip.sources[slot] == line) return slot_at(slot);
      if (std::ranges::find(needed, strip.sources[slot]) == needed.end()) unneeded = slot;
    }
    strip.sources[unneeded] = line;
    resample(line, strip.xs, strip.channels.size(), slot_at(unneeded), strip.channels.size() * value_bytes_);
    return slot_at(unneeded);
  }

  void resample(const std::byte* line, Range xs, int64_t channels, std::byte* to, int64_t to_step) const {
    const ResizeTaps& taps = taps_[2];
    const int64_t first = xs.begin * taps.count;
    kernels_.resample({line, to, to_step, &taps.sources[first], &taps.weights[first], taps.count, xs.size(), channels});
  }

  Image input_, output_;
  int64_t element_bytes_, value_bytes_;
  const WindowKernels& kernels_;
  std::array<ResizeTaps, kAxes> taps_{};  // Their sources are offsets in bytes.
  int64_t lines_;                         // How many are blended.
  int64_t strip_channels_, strip_pixels_;
  Shares shares_;
};

}  // namespace

std::unique_ptr<Kernel> kernel_for(const ResizeStep& step, const Primitive& primitive, const Processor& processor) {
  return std::make_unique<ResizeKernel>(step.resampling, primitive, processor);
}

}  // namespace hone::impl::cpu::primitives
