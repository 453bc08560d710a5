#include "backends/cpu/engines/overlap_add/band_pass.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/engines/late_epilogue.h"
#include "backends/cpu/engines/overlap_add/bands.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/microkernels/overlap_add.h"

namespace hone::impl::cpu {
namespace {

class BandPass final : public Pass {
 public:
  BandPass(const Setting& setting, const Setting& bare, const Correlation& lines, const Config& config)
      : c_(lines),
        bands_(setting, lines, config),
        word_(word_bytes(setting.arithmetic)),
        element_(element_bytes(setting.arithmetic)),
        hop_(bands_.x.stride * c_.features),
        frames_at_once_(std::min(bands_.frames.size(), ceil_div(kSumsAtOnce, hop_))),
        line_parts_(bands_.by_team ? ceil_div(4 * bands_.threads, bands_.block_lines) : 1),
        movers_(movers(setting.machine.isa)),
        overlap_add_(overlap_add_kernel(sum_type(setting.arithmetic), setting.machine.isa)),
        product_(band_algorithm().build(bare, bands_.product, bands_.product_config)),
        bare_(bare.problem, sum_type(setting.arithmetic), setting.machine.isa),
        epilogue_(setting, c_.features, bands_.mirrored ? -bands_.x.d_pitch : bands_.x.d_pitch) {
    const Needs& inner = product_->needs();
    const Correlation& product = bands_.product;
    Regions band, shared, scratch;
    band.add(inner.shared);
    inputs_at_ = band.add(bands_.in_place ? 0 : product.inputs() * product.axes[kX].a_pitch * element_);
    products_at_ = band.add(bands_.rows() * product.axes[kX].d_pitch * word_ + kCacheLine);
    shared.add(epilogue_.shared_bytes());
    scratch.add(std::max(inner.scratch, frames_at_once_ * hop_ * word_ + kCacheLine));
    band_at_ = (bands_.by_team ? shared : scratch).add(band.size());
    needs_ = {.threads = bands_.threads,
              .packed = inner.packed,
              .also_given_b = inner.also_given_b,
              .shared = shared.size(),
              .scratch = scratch.size(),
              .total_rows = bands_.by_team ? bands_.block_lines * line_parts_ : bands_.count()};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    product_->pack(b, packed, resources);
  }

  void run(const Operands& given, const Resources& resources) const override {
    const Output widened = epilogue_.widen(given.output, resources.shared);
    const Operands operands{given.a, given.b, given.given_b, widened, given.channels};
    if (bands_.by_team) {
      const Resources of_band{resources.team, resources.shared + band_at_, resources.scratch, resources.scratch_pitch};
      for (int64_t index = 0; index < bands_.count(); ++index) run_band(index, operands, of_band);
      return;
    }
    resources.team.for_each(bands_.count(), [&](int64_t index, int64_t worker) {
      std::byte* scratch = resources.scratch_of(worker);
      run_band(index, operands, {resources.team.within_task(), scratch + band_at_, scratch, 0});
    });
  }

 private:
  static constexpr int64_t kSumsAtOnce = 2048;  // They are finished while they are in L1.

  // The band's memory is `resources.shared`.
  void run_band(int64_t index, const Operands& operands, const Resources& resources) const {
    const Bands::Band band = bands_.band(index);
    const int64_t first = bands_.mirrored ? bands_.x.in - bands_.segment - band.first_input : band.first_input;
    const std::byte* a = resources.shared + inputs_at_;
    if (bands_.in_place) {
      a = input_line(operands.a, c_.place(band.lines.begin * bands_.x.out), 0) + first * bands_.x.a_pitch * element_;
    } else {
      resources.team.for_each(bands_.block_lines, [&](int64_t line, int64_t /*worker*/) {
        copy_inputs(operands.a, band.lines, line, first, resources.shared + inputs_at_);
      });
    }
    Output bare = bare_;
    bare.d = resources.shared + products_at_;
    product_->run({a, operands.b, operands.given_b, bare, 0}, resources);
    resources.team.for_each(band.lines.size() * line_parts_, [&](int64_t task, int64_t worker) {
      const Range part = share_of(band.frames.size(), line_parts_, task % line_parts_);
      finish_frames(band, task / line_parts_, {band.frames.begin + part.begin, band.frames.begin + part.end},
                    resources.shared + products_at_, resources.scratch_of(worker),
                    operands.output_for(bands_.by_team ? task : index));
    });
  }

  // The line of A that a line of outputs meets at one of the product's taps. Null if it lies in the padding.
  const std::byte* input_line(const std::byte* a, const std::array<int64_t, Correlation::kRank>& at,
                              int64_t tap) const {
    const auto& [images, z, y, x] = c_.axes;
    const int64_t in_z = z.position(at[kZ], tap / y.taps), in_y = y.position(at[kY], tap % y.taps);
    if (!z.contains(in_z) || !y.contains(in_y)) return nullptr;
    return a + (at[kImage] * images.a_pitch + in_z * z.a_pitch + in_y * y.a_pitch) * element_;
  }

  // Every band has the same product, so one with fewer lines is filled up with zeros.
  void copy_inputs(const std::byte* a, Range lines, int64_t line, int64_t first, std::byte* inputs) const {
    const int64_t pixel_bytes = c_.groups * c_.channels * element_, pitch = bands_.x.a_pitch * element_;
    const Range inside = bands_.x.inside(first, 1, bands_.segment);
    const bool exists = line < lines.size() && inside.size() > 0;
    const auto at = c_.place((lines.begin + (exists ? line : 0)) * bands_.x.out);
    for (int64_t tap = 0; tap < c_.axes[kZ].taps * c_.axes[kY].taps; ++tap) {
      std::byte* to = inputs + (tap * bands_.block_lines + line) * bands_.segment * pixel_bytes;
      const std::byte* from = exists ? input_line(a, at, tap) : nullptr;
      const Range copied = from != nullptr ? inside : Range{};
      std::memset(to, 0, copied.begin * pixel_bytes);
      std::memset(to + copied.end * pixel_bytes, 0, (bands_.segment - copied.end) * pixel_bytes);
      if (from == nullptr) continue;
      const int64_t together = pitch == pixel_bytes ? copied.size() : 1;
      movers_.copy({from + (first + copied.begin) * pitch, pitch, to + copied.begin * pixel_bytes, pixel_bytes,
                    copied.size() / together, together * pixel_bytes});
    }
  }

  void finish_frames(const Bands::Band& band, int64_t line, Range frames, const std::byte* products, std::byte* scratch,
                     const Output& output) const {
    const Axis& x = bands_.x;
    const int64_t pitch = bands_.product.axes[kX].d_pitch * word_, length = bands_.product.features;
    const int64_t d_line = c_.d_offset((band.lines.begin + line) * x.out);
    products += (line * bands_.segment + (bands_.mirrored ? bands_.segment - 1 : 0)) * pitch;
    for (int64_t q = frames.begin; q < frames.end; q += frames_at_once_) {
      const Range some{q, std::min(frames.end, q + frames_at_once_)};
      const Range outputs = intersect({0, x.out}, {x.position(some.begin), x.position(some.end)});
      const int64_t d_offset = d_line + (bands_.mirrored ? x.out - 1 - outputs.begin : outputs.begin) * x.d_pitch;
      for (int64_t group = 0; group < c_.groups; ++group) {
        const std::byte* sums = bands_.folded ? products + (q - band.frames.begin) * pitch : scratch;
        if (!bands_.folded) {
          overlap_add_({products + group * length * word_,
                        bands_.mirrored ? -pitch : pitch,
                        {band.first_input, band.first_input + bands_.segment},
                        length,
                        hop_,
                        some,
                        scratch});
        }
        epilogue_.finish(output, sums + (outputs.begin - x.position(q)) * c_.features * word_, outputs.size(),
                         d_offset + group * c_.d_group, group * c_.bias_group);
      }
    }
  }

  const Correlation c_;
  const Bands bands_;
  const int64_t word_, element_, hop_, frames_at_once_;
  const int64_t line_parts_;  // The tasks that finish one line of a band.
  const Movers& movers_;
  const OverlapAddKernel overlap_add_;
  const std::unique_ptr<Pass> product_;
  const Output bare_;
  const LateEpilogue epilogue_;
  int64_t inputs_at_, products_at_, band_at_;
};

}  // namespace

std::unique_ptr<Pass> make_band_pass(const Setting& setting, const Correlation& lines, const Config& config) {
  return std::make_unique<BandPass>(setting, with_bare_sums(setting), lines, config);
}

}  // namespace hone::impl::cpu
