#include "backends/cpu/engines/upsample/upsample_pass.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "backends/cpu/engines/late_epilogue.h"
#include "backends/cpu/engines/upsample/frames.h"

namespace hone::impl::cpu {
namespace {

class UpsamplePass final : public Pass {
 public:
  UpsamplePass(const Setting& s, std::span<const Correlation* const> phases, int64_t threads)
      : layout_(s, *phases.front()),
        all_(*phases.front()),
        kernels_(upsample_kernels(s.machine.isa)),
        late_epilogue_(s, layout_.period, layout_.x.d_pitch) {
    for (const Correlation* phase : phases) {
      for (const int i : {kZ, kY}) {
        all_.axes[i].out = std::max(all_.axes[i].out, phase->axes[i].out);
        all_.axes[i].taps = std::max(all_.axes[i].taps, phase->axes[i].taps);
      }
    }
    int64_t weights = 0;
    for (const Correlation* phase : phases)
      phases_.push_back({*phase, std::exchange(weights, weights + layout_.weights(*phase))});
    for (int64_t channel = 0; channel < all_.channels; ++channel) {
      for (int64_t i = 0; i < layout_.slots * layout_.filled; ++i) {
        const int64_t place = (i / layout_.filled * layout_.lanes + i % layout_.filled) % layout_.period;
        sources_.push_back(int32_t(place / all_.features * all_.a_group + channel));
      }
    }
    pieces_ = layout_.pieces(s.machine, all_);
    units_ = all_.pixels() / layout_.x.out * pieces_ * std::ssize(phases_);
    const int64_t frames = layout_.longest_piece(s.machine, all_);  // So that no shorter line needs more scratch.
    place_pitch_ = spread_pitch((frames + layout_.overlap - 1) * layout_.slot);
    list_offsets();
    Regions shared, scratch;
    shared.add(2 * (layout_.hop + layout_.lanes) * kFloat);
    widened_at_ = shared.add(late_epilogue_.shared_bytes());
    scratch.add(FrameLayout::terms(all_) * layout_.slots * place_pitch_ * kFloat);
    sums_at_ = scratch.add(layout_.writes_d ? 0 : frames * layout_.hop * kFloat);
    needs_ = {.threads = threads,
              .packed = (weights + layout_.lanes) * kFloat,
              .shared = shared.size(),
              .scratch = scratch.size(),
              .total_rows = FrameLayout::tasks_for(units_, threads)};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    auto* const weights = reinterpret_cast<float*>(packed);
    std::fill_n(weights, needs_.packed / kFloat, 0.0F);
    resources.team.for_each(std::ssize(phases_), [&](int64_t index, int64_t /*worker*/) {
      pack_phase(phases_[index].lines, reinterpret_cast<const float*>(b), weights + phases_[index].weights_at);
    });
  }

  void run(const Operands& given, const Resources& resources) const override {
    // A frame's worth of the bias, and then of zeros, from which the sums start if the epilogue adds the bias.
    auto* const bias = reinterpret_cast<float*>(resources.shared);
    std::fill_n(bias, 2 * (layout_.hop + layout_.lanes), 0.0F);
    for (int64_t e = 0; layout_.writes_d && given.output.bias != nullptr && e < layout_.hop; e += layout_.period)
      std::memcpy(bias + e, given.output.bias, layout_.period * kFloat);
    const Output widened =
        layout_.writes_d ? given.output : late_epilogue_.widen(given.output, resources.shared + widened_at_);
    const Operands operands{given.a, given.b, given.given_b, widened, given.channels};
    resources.team.for_each(needs_.total_rows, [&](int64_t task, int64_t worker) {
      run_task(task, operands, bias, resources.scratch_of(worker));
    });
  }

 private:
  struct Phase {
    Correlation lines;
    int64_t weights_at;
  };
  using Place = std::array<int64_t, Correlation::kRank>;

  // The slots lie by outer tap, then by channel, then by place in the period, and then by input along x.
  void list_offsets() {
    for (int64_t term = 0; term < FrameLayout::terms(all_); ++term) {
      for (int64_t tap = 0; tap < layout_.overlap; tap += layout_.taps_together)
        term_offsets_.push_back(term * layout_.slots * place_pitch_ + tap * layout_.slot);
    }
    const auto offset_of = [&](int64_t e) {
      const int64_t place = all_.groups == 1 ? 0 : e % layout_.period;
      return place / layout_.lanes * place_pitch_ + place % layout_.lanes;
    };
    for (int64_t e = 0; e < layout_.hop; e += layout_.lanes) vector_offsets_.push_back(offset_of(e));
    // The outputs that are summed together are whole pixels, so the last vector starts `lanes` before the end of a
    // period. This is that place, modulo the period.
    last_offset_ = offset_of((layout_.period - 1) * layout_.lanes);
  }

  // The terms go by outer tap, then by channel, and then by input along x.
  void pack_phase(const Correlation& c, const float* b, float* to) const {
    const Axis& x = layout_.x;
    for (int64_t term = 0; term < layout_.overlap * FrameLayout::terms(c); ++term) {
      const int64_t input = term % layout_.overlap, channel = term / layout_.overlap % c.channels,
                    outer = term / layout_.overlap / c.channels;
      const float* from =
          b + c.b_offset(outer * x.taps + (layout_.overlap - 1 - input) * x.stride) + channel * c.b_channel;
      float* weight = to + term * layout_.weight_pitch;
      for (int64_t pixel = 0; pixel < x.stride; ++pixel) {
        for (int64_t group = 0; group < c.groups; ++group) {
          for (int64_t feature = 0; feature < c.features; ++feature)
            *weight++ = from[pixel * x.b_pitch + group * c.b_group + feature * c.b_feature];
        }
      }
    }
  }

  FrameSums common_arguments(const Output& output, const float* bias) const {
    // Sums start from the bias if that is all the epilogue does. Those of integers must be exact, and so meet it last.
    const bool finishes =
        layout_.writes_d && (output.alpha != 1 || output.act != Activation::none || output.of_integers);
    FrameSums sums{};
    sums.taps = layout_.taps_together;
    sums.vector_offsets = vector_offsets_.data();
    sums.last_offset = last_offset_;
    sums.weight_pitch = layout_.weight_pitch;
    sums.start = finishes ? bias + layout_.hop + layout_.lanes : bias;
    sums.epilogue = finishes ? &output : nullptr;
    sums.bias = bias;
    sums.hop = layout_.hop;
    return sums;
  }

  // A unit is a piece of a line in one phase.
  void run_task(int64_t task, const Operands& operands, const float* bias, std::byte* scratch) const {
    const Output output = operands.output_for(task);
    const Range units = share_of(units_, needs_.total_rows, task);
    const int64_t phases = std::ssize(phases_);
    auto* const inputs = reinterpret_cast<float*>(scratch);
    FrameSums sums = common_arguments(output, bias);
    const int64_t steps_along_x = layout_.overlap / layout_.taps_together;
    std::array<int64_t, 6> held{-1};  // What the spread inputs were made from.
    for (int64_t piece = units.begin / phases; piece * phases < units.end; ++piece) {
      const Place at = all_.place(piece / pieces_ * layout_.x.out);
      const Range own = share_of(layout_.frames.size(), pieces_, piece % pieces_);
      const Range frames{layout_.frames.begin + own.begin, layout_.frames.begin + own.end};
      const Range some = intersect({0, phases}, {units.begin - piece * phases, units.end - piece * phases});
      for (const Phase& phase : std::span(phases_).subspan(some.begin, some.size())) {
        const auto& [images, z, y, x] = phase.lines.axes;
        if (at[kZ] >= z.out || at[kY] >= y.out) continue;
        const std::array wanted{at[kImage], z.position(at[kZ]), z.taps, y.position(at[kY]), y.taps, own.begin};
        if (std::exchange(held, wanted) != wanted)
          spread_inputs(phase.lines, at, frames, reinterpret_cast<const float*>(operands.a), inputs);
        sums.weights = reinterpret_cast<const float*>(operands.b) + phase.weights_at;
        sums.later_terms = std::span(term_offsets_).subspan(1, FrameLayout::terms(phase.lines) * steps_along_x - 1);
        const Range outputs = intersect({0, x.out}, {x.position(frames.begin), x.position(frames.end)});
        const int64_t d_offset = phase.lines.d_origin + at[kImage] * images.d_pitch + at[kZ] * z.d_pitch +
                                 at[kY] * y.d_pitch + outputs.begin * x.d_pitch;
        sums.slots = inputs;
        sums.d =
            layout_.writes_d ? static_cast<float*>(output.d) + d_offset : reinterpret_cast<float*>(scratch + sums_at_);
        sum_outputs(sums, outputs.begin - x.position(frames.begin), outputs.size());
        if (!layout_.writes_d) late_epilogue_.finish(output, scratch + sums_at_, outputs.size(), d_offset, 0);
      }
    }
  }

  void spread_inputs(const Correlation& c, const Place& at, Range frames, const float* a, float* to) const {
    const auto& [images, z, y, x] = c.axes;
    const int64_t first = frames.begin - layout_.overlap + 1, count = frames.end - first, slot = layout_.slot;
    for (int64_t tap = 0; tap < FrameLayout::outer_taps(c); ++tap) {
      const int64_t in_z = z.position(at[kZ], tap / y.taps), in_y = y.position(at[kY], tap % y.taps);
      const Range inside = z.contains(in_z) && y.contains(in_y) ? x.inside(first, 1, count) : Range{};
      const int64_t offset =
          at[kImage] * images.a_pitch + in_z * z.a_pitch + in_y * y.a_pitch + (first + inside.begin) * x.a_pitch;
      for (size_t done = 0; done < sources_.size(); done += layout_.filled, to += place_pitch_) {
        std::fill(to, to + inside.begin * slot, 0.0F);
        std::fill(to + inside.end * slot, to + count * slot, 0.0F);
        if (inside.size() == 0) continue;
        kernels_.spread({a + offset, x.a_pitch, to + inside.begin * slot, inside.size(),
                         std::span(sources_).subspan(done, layout_.filled)});
      }
    }
  }

  // Sums `pixels` pixels, after the first `skipped` of the first frame, and moves the pointers of `sums` past them. The
  // ends of a line may cut its frames.
  void sum_outputs(FrameSums& sums, int64_t skipped, int64_t pixels) const {
    const int64_t stride = layout_.x.stride;
    const float* const weights = sums.weights;
    for (; pixels > 0; skipped = 0) {
      const int64_t each = std::min(stride - skipped, pixels);
      sums.frames = each == stride ? pixels / stride : 1;
      sums.elements = each * layout_.period;
      sums.weights = weights + skipped * layout_.period;
      kernels_.sum_frames(sums);
      pixels -= sums.frames * each;
      sums.slots += sums.frames * layout_.slot;
      sums.d += sums.frames * sums.elements;
    }
  }

  const FrameLayout layout_;
  Correlation all_;  // It has as many lines and outer taps as any phase.
  std::vector<Phase> phases_;
  std::vector<int32_t> sources_;
  std::vector<int64_t> term_offsets_, vector_offsets_;
  const UpsampleKernels& kernels_;
  const LateEpilogue late_epilogue_;
  int64_t pieces_, units_, place_pitch_, last_offset_, widened_at_, sums_at_;
};

}  // namespace

std::unique_ptr<Pass> make_upsample_pass(const Setting& s, std::span<const Correlation* const> phases,
                                         const Config& config) {
  return std::make_unique<UpsamplePass>(s, phases, config[0]);
}

}  // namespace hone::impl::cpu
