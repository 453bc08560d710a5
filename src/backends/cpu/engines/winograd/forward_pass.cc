#include "backends/cpu/engines/winograd/passes.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/panels.h"

namespace hone::impl::cpu {
namespace {

float* floats(std::byte* bytes) { return reinterpret_cast<float*>(bytes); }

// The packed filter is [group][point][panel][channel][columns of the panel]. For paired tiles, each point's
// matrix is balanced, and its factors come first.
class WinogradPass final : public Pass {
 public:
  WinogradPass(const Setting& setting, const Correlation& c, const AxisTransforms& transforms, const WinogradCut& cut)
      : c_(c),
        set_(cut.set),
        pairing_(cut.paired ? &pairing(setting.machine.isa) : nullptr),
        cut_(cut),
        tiling_(setting, c, transforms, set_.lanes),
        packer_(setting, c, set_.lanes, cut.panel),
        depth_(c.channels + (cut.paired ? kBalanceWords : 0)),
        factor_count_(cut.paired ? factor_count(c.channels) : 0),
        filter_pitch_(factor_count_ + depth_ * round_up(c.features, set_.lanes)),
        input_row_(depth_ % 256 == 0 ? depth_ + 16 : round_up(depth_, set_.lanes)),
        product_row_(ceil_div(cut.panels, cut.chunks) * cut.panel) {
    const int64_t block_tiles =
        std::min(cut.tiles, ceil_div(cut.row_tiles, cut.tile_blocks) * set_.most_rows[cut.width]);
    input_pitch_ = spread_pitch((cut.shared ? cut.tiles : block_tiles) * input_row_);
    product_pitch_ = spread_pitch(block_tiles * product_row_);
    const int64_t input_bytes = tiling_.points() * input_pitch_ * kFloat;
    Regions scratch;
    scratch.add(tiling_.scratch_bytes());
    products_at_ =
        scratch.add(std::max(tiling_.points() * product_pitch_, c.taps() * kChannelsAtOnce * cut.panel) * kFloat);
    inputs_at_ = scratch.add(cut.shared ? 0 : input_bytes);
    needs_ = {.threads = cut.threads,
              .packed = c.groups * tiling_.points() * filter_pitch_ * kFloat,
              .also_given_b = true,
              .shared = cut.shared ? c.groups * input_bytes : 0,
              .scratch = scratch.size(),
              .total_rows = cut.tile_blocks};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    const int64_t parts = ceil_div(c_.channels, kChannelsAtOnce);
    resources.team.for_each(c_.groups * cut_.panels * parts, [&](int64_t index, int64_t worker) {
      const int64_t group = index / parts / cut_.panels;
      const Range channels = block_of(c_.channels, kChannelsAtOnce, index % parts);
      const Range columns = block_of(c_.features, cut_.panel, index / parts % cut_.panels);
      const int64_t row = round_up(columns.size(), set_.lanes), length = channels.size() * row;
      std::byte* taps = resources.scratch_of(worker) + products_at_;
      for (int64_t tap = 0; tap < c_.taps(); ++tap) {
        packer_.pack(b, group, {tap * c_.channels + channels.begin, tap * c_.channels + channels.end}, columns,
                     taps + tap * length * kFloat);
      }
      float* to = floats(packed + filter_offset(group, 0, columns.begin)) + channels.begin * row;
      tiling_.transform_filter(floats(taps), length, length, {to, filter_pitch_}, floats(resources.scratch_of(worker)));
    });
    resources.team.for_each(cut_.paired ? c_.groups * tiling_.points() : 0, [&](int64_t matrix, int64_t /*worker*/) {
      float* factors = floats(packed) + matrix * filter_pitch_;
      pairing_->balance_panels(factors + factor_count_, c_.channels, c_.features, cut_.panel, factors);
    });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    if (cut_.shared) {
      const int64_t parts = std::min(cut_.tiles, 4 * cut_.threads);
      resources.team.for_each(c_.groups * parts, [&](int64_t index, int64_t worker) {
        const Range tiles = share_of(cut_.tiles, parts, index % parts);
        transform_inputs(operands, index / parts, tiles, shared_inputs(resources, index / parts, tiles),
                         resources.scratch_of(worker));
      });
    }
    resources.team.for_each(cut_.tasks(),
                            [&](int64_t index, int64_t worker) { run_task(index, operands, resources, worker); });
  }

 private:
  static constexpr int64_t kChannelsAtOnce = 32;

  int64_t filter_offset(int64_t group, int64_t point, int64_t column) const {
    return ((group * tiling_.points() + point) * filter_pitch_ + factor_count_ + column * depth_) * kFloat;
  }

  Range columns_of(int64_t chunk) const {
    const Range panels = share_of(cut_.panels, cut_.chunks, chunk);
    return {panels.begin * cut_.panel, std::min(c_.features, panels.end * cut_.panel)};
  }

  float* shared_inputs(const Resources& resources, int64_t group, Range tiles) const {
    return floats(resources.shared) + group * tiling_.points() * input_pitch_ + tiles.begin * input_row_;
  }

  void transform_inputs(const Operands& operands, int64_t group, Range tiles, float* to, std::byte* scratch) const {
    tiling_.transform_inputs(reinterpret_cast<const float*>(operands.a) + group * c_.a_group, tiles, c_.channels,
                             {to, input_pitch_}, input_row_, floats(scratch));
    for (int64_t point = 0; cut_.paired && point < tiling_.points(); ++point) {
      const float* factors =
          reinterpret_cast<const float*>(operands.b + filter_offset(group, point, 0)) - factor_count_;
      for (int64_t row = 0; row < tiles.size(); row += kMostTileRows) {
        float* rows = to + point * input_pitch_ + row * input_row_;
        const Segment segment = evenly_spaced(rows, input_row_ * kFloat, c_.channels);
        pairing_->balance_rows({&segment, 1}, std::min<int64_t>(kMostTileRows, tiles.size() - row), c_.channels,
                               factors, rows, input_row_);
      }
    }
  }

  // Tiles go through A and D in their order in memory, a band of lines at a time. This is as large a part of the
  // tensor as `tiles` are of all, and as far ahead of them as the next block or the next band.
  std::span<const std::byte> ahead(const void* tensor, int64_t element, int64_t Axis::*size, int64_t Axis::*pitch,
                                   Range tiles, bool wanted) const {
    const Axis& images = c_.axes[kImage];
    if (!wanted || c_.groups > 1 || c_.axes[kZ].*size > 1 || images.*pitch <= 0) return {};
    const int64_t each = images.*size * images.*pitch * element / cut_.tiles;
    const int64_t first = tiles.begin + std::max(tiles.size(), c_.axes[kY].out > 1 ? tiling_.tiles_in_a_band() : 0);
    const Range next = intersect({first, first + tiles.size()}, {0, cut_.tiles});
    return {static_cast<const std::byte*>(tensor) + next.begin * each, size_t(next.size() * each)};
  }

  void run_task(int64_t index, const Operands& operands, const Resources& resources, int64_t worker) const {
    const int64_t block = index % cut_.tile_blocks, column_block = index / cut_.tile_blocks % cut_.column_blocks;
    const int64_t group = index / cut_.tile_blocks / cut_.column_blocks;
    const Range row_tiles = share_of(cut_.row_tiles, cut_.tile_blocks, block);
    const Range tiles{share_of(cut_.tiles, cut_.row_tiles, row_tiles.begin).begin,
                      share_of(cut_.tiles, cut_.row_tiles, row_tiles.end).begin};
    std::byte* scratch = resources.scratch_of(worker);
    float* inputs = cut_.shared ? shared_inputs(resources, group, tiles) : floats(scratch + inputs_at_);
    float* products = floats(scratch + products_at_);
    if (!cut_.shared) transform_inputs(operands, group, tiles, inputs, scratch);
    const Output output = operands.output_for(block);
    const std::span next_inputs = ahead(operands.a, kFloat, &Axis::in, &Axis::a_pitch, tiles, !cut_.shared);
    const std::span next_outputs =
        ahead(output.d, output.element_bytes, &Axis::out, &Axis::d_pitch, tiles, cut_.column_blocks == 1);
    const Range chunks = share_of(cut_.chunks, cut_.column_blocks, column_block);
    for (int64_t chunk = chunks.begin; chunk < chunks.end; ++chunk) {
      const Range columns = columns_of(chunk);
      const bool again = chunk + 1 == chunks.end && block + 1 < cut_.tile_blocks;
      const int64_t next_column = columns_of(again ? chunks.begin : (chunk + 1) % cut_.chunks).begin;
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        const bool last = point + 1 == tiling_.points();
        const int64_t turns = chunks.size() * tiling_.points(),
                      turn = (chunk - chunks.begin) * tiling_.points() + point;
        const std::span whole = turn % 2 == 0 ? next_inputs : next_outputs;
        const Range part = block_of(std::ssize(whole), ceil_div(2 * std::ssize(whole), turns), turn / 2);
        multiply(inputs + point * input_pitch_, tiles.size(), row_tiles.size(),
                 operands.b + filter_offset(group, point, columns.begin), columns.size(),
                 operands.b + filter_offset(group, last ? 0 : point + 1, last ? next_column : columns.begin),
                 products + point * product_pitch_,
                 {whole.data() + part.begin, size_t(std::max<int64_t>(part.size(), 0))});
      }
      tiling_.finish_outputs({products, product_pitch_}, product_row_, tiles, group, columns, operands, output,
                             floats(scratch));
    }
  }

  // The products of one point, while the filters of the `next`, and `other` memory, are prefetched.
  void multiply(const float* inputs, int64_t rows, int64_t row_tiles, const std::byte* filters, int64_t columns,
                const std::byte* next, float* products, std::span<const std::byte> other) const {
    const int64_t panels = columns / cut_.panel, narrow_width = ceil_div(columns - panels * cut_.panel, set_.lanes);
    Segment segment;
    Tile full{};
    full.segments = &segment;
    full.segment_count = 1;
    full.a_step = kFloat;
    full.b = filters;
    full.b_step = cut_.panel * kFloat;
    full.panel_pitch = depth_ * full.b_step;
    full.columns = panels * cut_.panel;
    full.next_a = {other.data(), ceil_div(std::ssize(other), row_tiles * std::max<int64_t>(panels, 1) * c_.channels)};
    full.next_b = {next, ceil_div(full.b_step, row_tiles)};
    full.partial = reinterpret_cast<std::byte*>(products);
    full.partial_pitch = product_row_ * kFloat;
    const auto* row = reinterpret_cast<const std::byte*>(inputs);
    for (int64_t t = 0, least = rows / row_tiles, larger = rows % row_tiles; t < row_tiles; ++t) {
      const int64_t count = least + (t < larger ? 1 : 0);
      segment = evenly_spaced(row, input_row_ * kFloat, c_.channels);
      if (panels > 0) set_.run[cut_.width][count](full);
      if (narrow_width > 0) {
        Tile narrow = full;
        narrow.b += panels * full.panel_pitch;
        narrow.columns = narrow_width * set_.lanes;
        narrow.b_step = narrow.columns * kFloat;
        narrow.next_b = {next + panels * full.panel_pitch + t * c_.channels * narrow.b_step / row_tiles,
                         ceil_div(narrow.b_step, row_tiles)};
        narrow.next_a = {};
        narrow.partial += full.columns * kFloat;
        set_.run[narrow_width][count](narrow);
      }
      row += count * input_row_ * kFloat;
      full.partial += count * full.partial_pitch;
      for (Lookahead* each : {&full.next_a, &full.next_b}) each->next += each->step * panels * c_.channels;
    }
  }

  const Correlation c_;
  const TileSet& set_;
  const Pairing* const pairing_;  // Null unless the tiles are paired.
  const WinogradCut cut_;
  const Tiling tiling_;
  const PanelPacker packer_;
  // In floats: a `row` is one tile's, a `pitch` one point's.
  const int64_t depth_, factor_count_, filter_pitch_, input_row_, product_row_;
  int64_t input_pitch_, product_pitch_;
  int64_t products_at_, inputs_at_;
};

}  // namespace

std::unique_ptr<Pass> make_winograd_pass(const Setting& setting, const Correlation& correlation,
                                         const AxisTransforms& transforms, const WinogradCut& cut) {
  return std::make_unique<WinogradPass>(setting, correlation, transforms, cut);
}

}  // namespace hone::impl::cpu
