#include "backends/cpu/engines/winograd/passes.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/panels.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {
namespace {

float* floats(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }

// The packed filter is [group][point][panel][channel][columns of the panel]. For paired micro-kernels, each point's
// matrix is balanced, and its factors come first.
class WinogradPass final : public Pass {
 public:
  WinogradPass(const Setting& setting, const Correlation& given, const AxisTransforms& transforms,
               const WinogradBlocking& blocking)
      : c_(in_words(given, setting.arithmetic)),
        set_(blocking.set),
        pairing_(blocking.paired ? &pairing(setting.machine.isa) : nullptr),
        blocking_(blocking),
        tiling_(setting, c_, transforms, set_.lanes),
        packer_(given, setting.arithmetic, setting.machine.isa, set_.lanes, blocking.nr),
        depth_(c_.channels + (blocking.paired ? kBalanceWords : 0)),
        factor_count_(blocking.paired ? factor_count(c_.channels) : 0),
        filter_pitch_(factor_count_ + depth_ * round_up(c_.features, set_.lanes)),
        input_row_(depth_ % 256 == 0 ? depth_ + 16 : round_up(depth_, set_.lanes)),
        product_row_(ceil_div(blocking.panels, blocking.chunks) * blocking.nr) {
    const int64_t block_tiles = blocking.most_tiles();
    if (c_.features >= blocking.nr) full_ = microkernels_for(setting, blocking.width);
    if (const int64_t rest = c_.features % blocking.nr; rest > 0)
      edge_ = microkernels_for(setting, ceil_div(rest, set_.lanes));
    input_pitch_ = spread_pitch((blocking.shared ? blocking.tiles : block_tiles) * input_row_);
    product_pitch_ = spread_pitch(block_tiles * product_row_);
    const int64_t input_bytes = tiling_.points() * input_pitch_ * kFloat;
    Regions scratch;
    scratch.add(tiling_.scratch_bytes());
    products_at_ =
        scratch.add(std::max(tiling_.points() * product_pitch_, c_.taps() * kChannelsAtOnce * blocking.nr) * kFloat);
    inputs_at_ = scratch.add(blocking.shared ? 0 : input_bytes);
    needs_ = {.threads = blocking.threads,
              .packed = c_.groups * tiling_.points() * filter_pitch_ * kFloat,
              .also_given_b = setting.arithmetic == Arithmetic::f32,
              .shared = blocking.shared ? c_.groups * input_bytes : 0,
              .scratch = scratch.size(),
              .total_rows = blocking.tile_blocks};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    const int64_t parts = ceil_div(c_.channels, kChannelsAtOnce);
    resources.team.for_each(c_.groups * blocking_.panels * parts, [&](int64_t index, int64_t worker) {
      const int64_t group = index / parts / blocking_.panels;
      const Range channels = block_of(c_.channels, kChannelsAtOnce, index % parts);
      const Range columns = block_of(c_.features, blocking_.nr, index / parts % blocking_.panels);
      const int64_t row = round_up(columns.size(), set_.lanes), length = channels.size() * row;
      std::byte* taps = resources.scratch_of(worker) + products_at_;
      for (int64_t tap = 0; tap < c_.taps(); ++tap) {
        packer_.pack(b, group, {tap * c_.channels + channels.begin, tap * c_.channels + channels.end}, columns,
                     taps + tap * length * kFloat);
      }
      float* to = floats(packed + filter_offset(group, 0, columns.begin)) + channels.begin * row;
      tiling_.transform_filter(floats(taps), length, length, {to, filter_pitch_}, floats(resources.scratch_of(worker)));
    });
    resources.team.for_each(
        blocking_.paired ? c_.groups * tiling_.points() : 0, [&](int64_t matrix, int64_t /*worker*/) {
          float* factors = floats(packed) + matrix * filter_pitch_;
          pairing_->balance_panels(factors + factor_count_, c_.channels, c_.features, blocking_.nr, factors);
        });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    if (blocking_.shared) {
      const int64_t parts = std::min(blocking_.tiles, 4 * blocking_.threads);
      resources.team.for_each(c_.groups * parts, [&](int64_t index, int64_t worker) {
        const Range tiles = share_of(blocking_.tiles, parts, index % parts);
        transform_inputs(operands, index / parts, tiles, shared_inputs(resources, index / parts, tiles),
                         resources.scratch_of(worker));
      });
    }
    resources.team.for_each(blocking_.tasks(),
                            [&](int64_t index, int64_t worker) { run_task(index, operands, resources, worker); });
  }

 private:
  static constexpr int64_t kChannelsAtOnce = 32;

  Microkernels microkernels_for(const Setting& setting, int64_t width) const {
    const int64_t nr = width * set_.lanes, row_tiles = blocking_.row_tiles / blocking_.tile_blocks;
    // A tile has fewer inputs or outputs than points, and every other call prefetches either.
    const int64_t other_step = ceil_div(2 * kFloat * blocking_.tiles * std::max(c_.channels, c_.features),
                                        blocking_.row_tiles * blocking_.panels * c_.channels);
    return {setting.machine,
            {.kind = blocking_.paired ? MicrokernelKind::paired : MicrokernelKind::outer_product,
             .arithmetic = setting.arithmetic,
             .width = width,
             .last_columns = nr,
             .a_row_stride = input_row_ * kFloat,
             .a_word_stride = kFloat,
             .b_stride = nr * kFloat,
             .schedule = blocking_.microkernel.schedule(other_step, ceil_div(nr * kFloat, row_tiles))},
            mr_values(blocking_.tiles, blocking_.row_tiles)};
  }

  int64_t filter_offset(int64_t group, int64_t point, int64_t column) const {
    return ((group * tiling_.points() + point) * filter_pitch_ + factor_count_ + column * depth_) * kFloat;
  }

  float* shared_inputs(const Resources& resources, int64_t group, Range tiles) const {
    return floats(resources.shared) + group * tiling_.points() * input_pitch_ + tiles.begin * input_row_;
  }

  void transform_inputs(const Operands& operands, int64_t group, Range tiles, float* to, std::byte* scratch) const {
    tiling_.transform_inputs(reinterpret_cast<const float*>(operands.a) + group * c_.a_group, tiles, c_.channels,
                             {to, input_pitch_}, input_row_, floats(scratch));
    for (int64_t point = 0; blocking_.paired && point < tiling_.points(); ++point) {
      const float* factors =
          reinterpret_cast<const float*>(operands.b + filter_offset(group, point, 0)) - factor_count_;
      float* rows = to + point * input_pitch_;
      const Segment segment{reinterpret_cast<const std::byte*>(rows), nullptr, 0, c_.channels};
      pairing_->balance_rows({{&segment, 1}, input_row_ * kFloat, 0}, tiles.size(), c_.channels, factors, rows,
                             input_row_);
    }
  }

  // The part of A or D to prefetch while `tiles` are multiplied. Tiles are numbered in the tensors' memory order, a
  // band of lines at a time. So the part is the same share of the tensor as `tiles` are of all tiles, and lies one
  // block or one band further on.
  std::span<const std::byte> ahead(const void* tensor, int64_t element, int64_t Axis::*size, int64_t Axis::*pitch,
                                   Range tiles, bool wanted) const {
    const Axis& images = c_.axes[kImage];
    if (!wanted || c_.groups > 1 || c_.axes[kZ].*size > 1 || images.*pitch <= 0) return {};
    const int64_t each = images.*size * images.*pitch * element / blocking_.tiles;
    const int64_t first = tiles.begin + std::max(tiles.size(), c_.axes[kY].out > 1 ? tiling_.tiles_in_a_band() : 0);
    const Range next = intersect({first, first + tiles.size()}, {0, blocking_.tiles});
    return {static_cast<const std::byte*>(tensor) + next.begin * each, size_t(next.size() * each)};
  }

  void run_task(int64_t index, const Operands& operands, const Resources& resources, int64_t worker) const {
    const auto [group, block, row_tiles, tiles, chunks] = blocking_.task(index);
    std::byte* scratch = resources.scratch_of(worker);
    float* inputs = blocking_.shared ? shared_inputs(resources, group, tiles) : floats(scratch + inputs_at_);
    float* products = floats(scratch + products_at_);
    if (!blocking_.shared) transform_inputs(operands, group, tiles, inputs, scratch);
    const Output output = operands.output_for(block);
    const std::span next_inputs = ahead(operands.a, kFloat, &Axis::in, &Axis::a_pitch, tiles, !blocking_.shared);
    const std::span next_outputs =
        ahead(output.d, output.element_bytes, &Axis::out, &Axis::d_pitch, tiles, blocking_.column_blocks == 1);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      const Range columns = blocking_.columns_of(chunk);
      const bool again = chunk + 1 == chunks.end && block + 1 < blocking_.tile_blocks;
      const int64_t next_column = blocking_.columns_of(again ? chunks.begin : (chunk + 1) % blocking_.chunks).begin;
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        const bool last = point + 1 == tiling_.points();
        const int64_t calls = chunks.size() * tiling_.points(),
                      call = (chunk - chunks.begin) * tiling_.points() + point;
        const std::span whole = call % 2 == 0 ? next_inputs : next_outputs;
        const Range part = block_of(std::ssize(whole), ceil_div(2 * std::ssize(whole), calls), call / 2);
        multiply(inputs + point * input_pitch_, tiles.size(), row_tiles,
                 operands.b + filter_offset(group, point, columns.begin), columns.size(),
                 operands.b + filter_offset(group, last ? 0 : point + 1, last ? next_column : columns.begin),
                 products + point * product_pitch_,
                 {whole.data() + part.begin, size_t(std::max<int64_t>(part.size(), 0))});
      }
      tiling_.finish_outputs({products, product_pitch_}, product_row_, tiles, group, columns, operands, output,
                             floats(scratch));
    }
  }

  // Computes the products of one point. Meanwhile it prefetches the filters at `next`, and `other`.
  void multiply(const float* inputs, int64_t rows, int64_t row_tiles, const std::byte* filters, int64_t columns,
                const std::byte* next, float* products, std::span<const std::byte> other) const {
    MatrixRowTiles matrix;
    const std::span<const RowTiles> runs = matrix.fill(inputs, input_row_ * kFloat, rows, row_tiles, c_.channels);
    const auto multiply_panels = [&](const Microkernels& kernels, int64_t column, int64_t panels, int64_t nr,
                                     std::span<const std::byte> also) {
      const int64_t offset = column * depth_ * kFloat, words = row_tiles * panels * c_.channels;
      MicrokernelArgs args{};
      args.b = filters + offset;
      args.b_panel_stride = depth_ * nr * kFloat;
      args.columns = panels * nr;
      args.partial = reinterpret_cast<std::byte*>(products + column);
      args.partial_stride = product_row_ * kFloat;
      args.d_row_offsets = kNoRowOffsets.data();
      args.next_a = Prefetch::over(also, words);
      args.next_b = Prefetch::over({next + offset, size_t(panels * c_.channels * nr * kFloat)}, words);
      kernels.multiply(runs, args);
    };
    const int64_t panels = columns / blocking_.nr, full = panels * blocking_.nr;
    if (panels > 0) multiply_panels(*full_, 0, panels, blocking_.nr, other);
    if (full < columns) multiply_panels(*edge_, full, 1, round_up(columns - full, set_.lanes), {});
  }

  const Correlation c_;  // In words.
  const MicrokernelSet& set_;
  const Pairing* const pairing_;  // Null unless the micro-kernels are paired.
  const WinogradBlocking blocking_;
  const Tiling tiling_;
  const PanelPacker packer_;
  // In words: a `row` is one tile's, a `pitch` one point's.
  const int64_t depth_, factor_count_, filter_pitch_, input_row_, product_row_;
  std::optional<Microkernels> full_, edge_;  // For the panels of nr columns, and for a last one that is narrower.
  int64_t input_pitch_, product_pitch_;
  int64_t products_at_, inputs_at_;
};

}  // namespace

std::unique_ptr<Pass> make_winograd_pass(const Setting& setting, const Correlation& correlation,
                                         const AxisTransforms& transforms, const WinogradBlocking& blocking) {
  return std::make_unique<WinogradPass>(setting, correlation, transforms, blocking);
}

}  // namespace hone::impl::cpu
