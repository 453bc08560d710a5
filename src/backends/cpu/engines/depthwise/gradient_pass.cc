#include <cstring>

#include "backends/cpu/engines/depthwise/passes.h"
#include "backends/cpu/microkernels/gradient_line.h"
#include "backends/cpu/microkernels/movers.h"

namespace hone::impl::cpu {
namespace {

// Each task sums a run of output lines for a block of channels. The runs are then added in their order.
class DepthwiseGradientPass final : public Pass {
 public:
  DepthwiseGradientPass(const Setting& setting, const Correlation& forward, const Config& config)
      : c_(forward),
        movers_(movers(setting.machine.isa)),
        add_line_(gradient_line_kernel(setting.machine.isa)),
        block_(round_up(config[kBlockGroups], 16)),  // Whole vectors on any instruction set.
        blocks_(ceil_div(c_.groups, block_)),
        lines_(c_.pixels() / c_.axes[kX].out),
        runs_(std::min(lines_, ceil_div(depthwise_tasks(c_, config), blocks_))),
        sum_bytes_(c_.taps() * block_ * kFloat) {
    needs_.threads = config[kDepthwiseThreads];
    needs_.shared = blocks_ * runs_ * sum_bytes_;
    needs_.scratch = sum_bytes_;
  }

  void run(const Operands& operands, const Resources& resources) const override {
    resources.team.for_each(blocks_ * runs_, [&](int64_t index, int64_t /*worker*/) {
      sum_lines(operands, block_of(c_.groups, block_, index / runs_), share_of(lines_, runs_, index % runs_),
                reinterpret_cast<float*>(resources.shared + index * sum_bytes_));
    });
    resources.team.for_each(blocks_, [&](int64_t block, int64_t worker) {
      finish(operands.output, block_of(c_.groups, block_, block), resources.shared + block * runs_ * sum_bytes_,
             resources.scratch_of(worker));
    });
  }

 private:
  void sum_lines(const Operands& operands, Range channels, Range lines, float* sums) const {
    const auto& [images, z, y, x] = c_.axes;
    std::memset(sums, 0, sum_bytes_);
    for (int64_t line = lines.begin; line < lines.end; ++line) {
      const std::array<int64_t, Correlation::kRank> at = c_.place(line * x.out);
      const float* dy = reinterpret_cast<const float*>(operands.a) + c_.d_offset(line * x.out) + channels.begin;
      const float* image = reinterpret_cast<const float*>(operands.b) + at[0] * images.a_pitch + channels.begin;
      const Range z_taps = z.taps_inside(at[1]), y_taps = y.taps_inside(at[2]);
      for (int64_t tz = z_taps.begin; tz < z_taps.end; ++tz) {
        for (int64_t ty = y_taps.begin; ty < y_taps.end; ++ty) {
          add_line_({image + z.position(at[1], tz) * z.a_pitch + y.position(at[2], ty) * y.a_pitch, dy, x,
                     channels.size(), sums + (tz * y.taps + ty) * x.taps * block_, block_});
        }
      }
    }
  }

  // D is [channel][tap], with the taps in reverse if the filter is flipped.
  void finish(const Output& output, Range channels, std::byte* sums, std::byte* scratch) const {
    const int64_t taps = c_.taps(), row = block_ * kFloat, offset = channels.begin * taps;
    for (int64_t run = 1; run < runs_; ++run)
      movers_.add({sums + run * sum_bytes_, 0, sums, 0, 1, taps * block_}, Type::f32);
    const bool flipped = c_.b_origin != 0;
    movers_.transpose(
        {flipped ? sums + (taps - 1) * row : sums, flipped ? -row : row, scratch, taps * kFloat, taps, channels.size()},
        kFloat);
    output.finish({scratch, 0, 1, channels.size() * taps, &offset, 0, 0});
  }

  const Correlation c_;
  const Movers& movers_;
  void (*add_line_)(const GradientLine&);
  const int64_t block_, blocks_, lines_, runs_, sum_bytes_;
};

}  // namespace

std::unique_ptr<Pass> make_depthwise_gradient_pass(const Setting& setting, const Correlation& forward,
                                                   const Config& config) {
  return std::make_unique<DepthwiseGradientPass>(setting, forward, config);
}

}  // namespace hone::impl::cpu
