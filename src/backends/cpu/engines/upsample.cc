// The engine `upsample`, for a transposed convolution whose sums are so short that writing D should set the pace.
//
// A frame is the outputs of one stride along x, in all groups. They are adjacent in D and meet the same few inputs, so
// the vectors lie along the frame, however few features a pixel has. Each input is first spread into the pattern in
// which the lanes need it. The phases of the outer axes run in the same tasks, where they share the spread inputs.
#include "backends/cpu/microkernels/upsample.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/late_epilogue.h"

namespace hone::impl::cpu {
namespace {

// What all phases have in common. Sizes are in floats.
struct FrameLayout {
  FrameLayout(const Setting& s, const Correlation& lines)
      : x(lines.axes[kX]),
        lanes(outer_products_of(s).lanes),
        period(lines.groups * lines.features),
        hop(x.stride * period),
        overlap(x.taps / x.stride),
        taps_together(overlap % 2 == 0 ? 2 : 1),
        slot(kVectorsInASlot * lanes),
        slots(lines.groups == 1 ? 1 : ceil_div(period, lanes)),
        filled(lines.groups == 1 || period % lanes == 0 ? lanes : slot),
        weight_pitch(round_up(hop, lanes)),
        frames{floor_div(-x.origin, x.stride), floor_div(x.out - 1 - x.origin, x.stride) + 1} {
    const Epilogue epilogue(s.problem, Type::f32);
    writes_d = epilogue.plain && !epilogue.has_c && x.d_pitch == period;
  }

  static int64_t outer_taps(const Correlation& phase) { return phase.axes[kZ].taps * phase.axes[kY].taps; }
  // Of the sum, for each input along x.
  static int64_t terms(const Correlation& phase) { return outer_taps(phase) * phase.channels; }
  int64_t weights(const Correlation& phase) const { return overlap * terms(phase) * weight_pitch; }

  // A line is done in pieces. They are as short as keeps their spread inputs and sums in L1, down to the length that
  // repays starting one.
  static constexpr int64_t kFewestFrames = 48;
  int64_t longest_piece(const Machine& machine, const Correlation& phase) const {
    const int64_t each = (terms(phase) * slots * slot + (writes_d ? 0 : hop)) * kFloat;
    return std::min(frames.size(), std::max(kFewestFrames, machine.l1 / 2 / each));
  }
  int64_t pieces(const Machine& machine, const Correlation& phase) const {
    return ceil_div(frames.size(), longest_piece(machine, phase));
  }

  Axis x;
  int64_t lanes;
  int64_t period, hop;    // The outputs of a pixel, and of a frame.
  int64_t overlap;        // The inputs along x that reach one frame.
  int64_t taps_together;  // The kernel loads an input once for this many taps.
  int64_t slot, slots;    // The size of a slot, and how many an input needs for each term.
  int64_t filled;         // Of a slot. Only vectors that start between two others need its second half.
  int64_t weight_pitch;
  Range frames;   // Frame q starts at the output x.position(q).
  bool writes_d;  // Whether the kernel's own epilogue is enough. Otherwise its sums are finished later.
};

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
              .total_rows = tasks_for(units_, threads)};
  }

  // Each task starts by spreading inputs that the one before it had, so they are few.
  static int64_t tasks_for(int64_t units, int64_t threads) { return std::min(units, threads == 1 ? 1 : 4 * threads); }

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

// About the number of phases of an outer axis that have taps.
int64_t phases_along(const ConvShape& conv, int axis) {
  return std::min({conv.stride[axis - 1], conv.in[axis - 1], conv.filter[axis - 1]});
}

// They share the tasks and the hand-off.
int64_t outer_phases(const Setting& s) { return phases_along(s.problem.conv, kZ) * phases_along(s.problem.conv, kY); }

// The inputs of one frame once they are spread, in the phase with most taps of an image that is large enough.
double spread_bytes_of_a_frame(const Setting& s, const Correlation& lines) {
  const ConvShape& conv = s.problem.conv;
  const FrameLayout layout(s, lines);
  double bytes = double(lines.channels) * double(layout.slots * layout.slot * kFloat);
  for (const int i : {kZ - 1, kY - 1})
    bytes *= double(ceil_div(conv.filter[i], conv.stride[i] / std::gcd(conv.stride[i], conv.dilation[i])));
  return bytes;
}

// For one phase on one thread.
double upsample_cycles(const Setting& s, const Correlation& c) {
  // In cycles. Nearly every multiply-add has a load of its own.
  constexpr double kEachTerm = 0.8, kEachVector = 2.5, kPartialStore = 2, kSpreadVector = 8, kEachPiece = 150;
  constexpr double kEndsOfAPiece = 2;  // Its small tiles cost about as much as this many more frames.
  const FrameLayout layout(s, c);
  const double each_vector =
      s.machine.vector_cycles * (double(layout.overlap * FrameLayout::terms(c)) * kEachTerm + kEachVector) +
      (layout.hop < layout.lanes ? kPartialStore : 0);
  // The phases that read the same lines of A spread them only once.
  const double sharers = double(phases_along(s.problem.conv, kY)) / double(c.axes[kY].dilation);
  const int64_t vectors = layout.weight_pitch / layout.lanes,
                spread = FrameLayout::terms(c) * layout.slots * layout.filled / layout.lanes;
  double each_frame = double(vectors) * each_vector + double(spread) * kSpreadVector / std::max(1.0, sharers);
  if (!layout.writes_d)
    each_frame +=
        double(layout.x.stride) * LateEpilogue(s, layout.period, layout.x.d_pitch).cycles_per_pixel(layout.lanes);
  const double packing = s.problem.const_b ? 0 : double(layout.weights(c));
  const int64_t lines = c.pixels() / layout.x.out;
  return packing + double(lines) * (double(layout.frames.size()) * each_frame +
                                    double(layout.pieces(s.machine, c)) *
                                        (kEachPiece + kEndsOfAPiece * double(vectors) * each_vector));
}

// None of these conditions depends on a size that may be a range.
std::optional<KnobSpace> upsample_space(const Setting& s, const Correlation& lines) {
  constexpr int64_t kShortSum = 4, kLongestSum = 8, kNarrowestVector = 4;
  const Axis& x = lines.axes[kX];
  // All outputs of a frame must have equally many taps, as a weight of zero would turn an infinite input into NaN.
  if (s.arithmetic != Arithmetic::f32 || x.stride == 1 || x.dilation != 1 || x.taps % x.stride != 0)
    return std::nullopt;
  // Each term has to be spread, which only a long frame repays, so a larger stride allows a few more along x. Longer
  // sums are for `overlap_add` and `depthwise`.
  if (x.taps / x.stride * lines.channels > std::clamp(x.stride, kShortSum, kLongestSum) ||
      x.stride * lines.groups * lines.features < kNarrowestVector)
    return std::nullopt;
  constexpr double kMostSpreadBytes = 512 << 10;  // About what a core can keep in its own caches.
  if (spread_bytes_of_a_frame(s, lines) * FrameLayout::kFewestFrames > kMostSpreadBytes) return std::nullopt;
  return KnobSpace({{"threads", thread_counts(s.machine, upsample_cycles(s, lines) * double(outer_phases(s)))}});
}

std::optional<double> upsample_cost(const Setting& s, const Correlation& lines, const Config& config, bool /*cold*/) {
  const FrameLayout layout(s, lines);
  const int64_t phases = outer_phases(s),
                units = lines.pixels() / layout.x.out * layout.pieces(s.machine, lines) * phases;
  const double work = upsample_cycles(s, lines) * double(phases);
  return parallel_cycles(work, UpsamplePass::tasks_for(units, config[0]), config[0]) / double(phases);
}

std::string upsample_format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) {
  return "frames";
}

void describe_upsample(const Setting& /*s*/, const Correlation& /*c*/, const Config& config, Description& description) {
  description.push_back(config[0]);
}

std::unique_ptr<Pass> build_upsample(const Setting& s, std::span<const Correlation* const> phases,
                                     const Config& config) {
  return std::make_unique<UpsamplePass>(s, phases, config[0]);
}

}  // namespace

Algorithm upsample_algorithm() {
  return {.info = {"upsample", "vectors along the output, for transposed convolutions with very short sums", "1"},
          .space = upsample_space,
          .cost = upsample_cost,
          .format = upsample_format,
          .describe = describe_upsample,
          .correlations = line_correlations_of,
          .build_together = build_upsample};
}

}  // namespace hone::impl::cpu
