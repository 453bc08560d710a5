#include "backends/cpu/engines/empty_pass.h"

namespace hone::impl::cpu {
namespace {

class EmptyPass final : public Pass {
 public:
  EmptyPass(const Correlation& c, int64_t threads) : c_(c) {
    needs_.threads = threads;
    needs_.total_rows = std::min(4 * threads, ceil_div(c.pixels() * c.groups * c.features, 1 << 14));
  }

  void run(const Operands& operands, const Resources& resources) const override {
    static constexpr std::array<double, 256> kZeros{};
    const int64_t columns = c_.groups * c_.features, line = c_.axes[kX].out;
    // A filter gradient has its groups along the rows of D; a data gradient, along the columns.
    const int64_t groups = c_.is_filter_gradient() ? c_.groups : 1, length = columns / groups;
    resources.team.for_each(needs_.total_rows, [&](int64_t task, int64_t /*worker*/) {
      const Output output = operands.output_for(task);
      const Range pixels = share_of(c_.pixels(), needs_.total_rows, task);
      std::array<int64_t, 16> offsets{};
      for (int64_t pixel = pixels.begin, rows = 0; pixel < pixels.end; pixel += rows) {
        rows = std::min({std::ssize(offsets), pixels.end - pixel, line - pixel % line});
        offsets[0] = c_.d_offset(pixel);
        for (int64_t r = 1; r < rows; ++r) offsets[r] = offsets[r - 1] + c_.axes[kX].d_pitch;
        for (int64_t group = 0; group < groups; ++group) {
          for (int64_t j = 0; j < length; j += kZeros.size()) {
            output.finish({kZeros.data(), 0, rows, std::min(std::ssize(kZeros), length - j), offsets.data(),
                           group * c_.d_group + j, j});
          }
        }
      }
    });
  }

 private:
  const Correlation c_;
};

}  // namespace

std::unique_ptr<Pass> make_empty_pass(const Correlation& correlation, int64_t threads) {
  return std::make_unique<EmptyPass>(correlation, threads);
}

}  // namespace hone::impl::cpu
