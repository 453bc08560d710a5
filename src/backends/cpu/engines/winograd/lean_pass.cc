// Winograd's forward pass on a filter that is packed as plain taps, and transformed in each run.
//
// A transformed filter is up to seven times the size of its taps. On a small image each of its numbers is used only a
// few times, so that reading it from memory takes longer than making it again. Here a block of taps is transformed for
// one line of points along x at a time, into a buffer that stays in the first-level cache while it is multiplied.
#include "backends/cpu/engines/winograd/passes.h"
#include "backends/cpu/pack/packed_taps.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {
namespace {

// For each line of points, the rows of taps along x of which it is a sum.
std::vector<std::vector<TapRow>> rows_by_line(const AxisTransforms& transforms) {
  const Matrix &z = transforms[0]->matrices.filter, &y = transforms[1]->matrices.filter;
  std::vector<std::vector<TapRow>> lines(int64_t{z.rows} * y.rows);
  for (int line = 0; line < std::ssize(lines); ++line) {
    for (int row = 0; row < z.columns * y.columns; ++row) {
      const double factor = z.at[line / y.rows][row / y.columns] * y.at[line % y.rows][row % y.columns];
      if (factor != 0) lines[line].push_back({row * transforms[2]->taps, float(factor)});
    }
  }
  return lines;
}

// One call of a micro-kernel takes a row tile through a whole line of points. So the products are
// [row tile][point][tile][column].
class LeanWinogradPass final : public Pass {
 public:
  LeanWinogradPass(const Setting& setting, const Correlation& c, const AxisTransforms& transforms,
                   const WinogradBlocking& blocking, int64_t kc)
      : c_(c),
        blocking_(blocking),
        along_x_(*transforms[2]),
        lines_(rows_by_line(transforms)),
        tiling_(setting, c, transforms, blocking.set.lanes),
        taps_(c, setting.machine.isa, blocking.set.lanes, blocking.nr, kc),
        kc_(kc),
        input_row_(spread_pitch(c.channels)),
        input_pitch_(spread_pitch(blocking.most_tiles() * input_row_)),
        product_row_(spread_pitch(ceil_div(blocking.panels, blocking.chunks) * blocking.nr)),
        filter_pitch_(spread_pitch(kc * blocking.nr)) {
    if (c.features >= blocking.nr) full_ = microkernels_for(setting, blocking.width);
    if (const int64_t rest = c.features % blocking.nr; rest > 0)
      edge_ = microkernels_for(setting, ceil_div(rest, blocking.set.lanes));
    Regions scratch;
    scratch.add(tiling_.scratch_bytes());
    filters_at_ = scratch.add(along_x_.points * filter_pitch_ * kFloat);
    products_at_ = scratch.add(tiling_.points() * blocking.most_tiles() * product_row_ * kFloat);
    inputs_at_ = scratch.add(tiling_.points() * input_pitch_ * kFloat);
    needs_ = {.threads = blocking.threads,
              .packed = taps_.bytes(),
              .scratch = scratch.size(),
              .total_rows = blocking.tile_blocks};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    taps_.pack(b, packed, resources.team);
  }

  void run(const Operands& operands, const Resources& resources) const override {
    resources.team.for_each(blocking_.tasks(), [&](int64_t index, int64_t worker) {
      run_task(blocking_.task(index), operands, resources.scratch_of(worker));
    });
  }

 private:
  // Some channels of one panel.
  struct Block {
    Range columns, channels;
    std::span<const std::byte> taps, next_taps;
  };

  static float* floats_at(std::byte* scratch, int64_t offset) { return reinterpret_cast<float*>(scratch + offset); }

  Microkernels microkernels_for(const Setting& setting, int64_t width) const {
    const int64_t nr = width * blocking_.set.lanes, row_tiles = blocking_.row_tiles / blocking_.tile_blocks;
    return {setting.machine,
            {.kind = MicrokernelKind::outer_product,
             .arithmetic = Arithmetic::f32,
             .width = width,
             .last_columns = nr,
             .a_row_stride = input_row_ * kFloat,
             .a_word_stride = kFloat,
             .b_stride = nr * kFloat,
             .one_panel = true,
             .schedule = blocking_.microkernel.schedule(
                 0, ceil_div(c_.taps() * blocking_.nr * kFloat, tiling_.points() * row_tiles))},
            mr_values(blocking_.tiles, blocking_.row_tiles)};
  }

  void run_task(const WinogradBlocking::Task& task, const Operands& operands, std::byte* scratch) const {
    tiling_.transform_inputs(reinterpret_cast<const float*>(operands.a) + task.group * c_.a_group, task.tiles,
                             c_.channels, {floats_at(scratch, inputs_at_), input_pitch_}, input_row_,
                             floats_at(scratch, 0));
    const Output output = operands.output_for(task.block);
    const auto taps_at = [&](int64_t column, int64_t channel) {
      return column < c_.features ? taps_.block(operands.b, task.group, column, channel) : std::span<const std::byte>();
    };
    for (int64_t chunk = task.chunks.begin; chunk < task.chunks.end; ++chunk) {
      const Range columns = blocking_.columns_of(chunk);
      for (int64_t channel = 0; channel < c_.channels; channel += kc_) {
        const Range channels{channel, std::min(c_.channels, channel + kc_)};
        for (int64_t column = columns.begin; column < columns.end; column += blocking_.nr) {
          const int64_t end = std::min(columns.end, column + blocking_.nr);
          const std::span next = end < columns.end            ? taps_at(end, channel)
                                 : channels.end < c_.channels ? taps_at(columns.begin, channels.end)
                                                              : taps_at(end, 0);
          add_block({{column, end}, channels, taps_at(column, channel), next}, task, column - columns.begin, scratch);
        }
      }
      for (RowTileCursor cursor(task.tiles.size(), task.row_tiles); !cursor.done();) {
        const RowTiles run = cursor.take(1, 0);
        const int64_t first = task.tiles.begin + run.first_row;
        tiling_.finish_outputs({products_of(run, scratch), run.mr * product_row_}, product_row_,
                               {first, first + run.mr}, task.group, columns, operands, output, floats_at(scratch, 0),
                               &taps_);
      }
    }
  }

  float* products_of(const RowTiles& run, std::byte* scratch) const {
    return floats_at(scratch, products_at_) + run.first_row * tiling_.points() * product_row_;
  }

  // `column` is the block's place in the rows of the products.
  void add_block(const Block& block, const WinogradBlocking::Task& task, int64_t column, std::byte* scratch) const {
    const Microkernels& kernels = block.columns.size() == blocking_.nr ? *full_ : *edge_;
    const int64_t row = taps_.row(block.columns.begin), depth = block.channels.size();
    MicrokernelArgs args{};
    args.b = scratch + filters_at_;
    args.b_tile_stride = filter_pitch_ * kFloat;
    args.columns = row;
    args.partial_stride = product_row_ * kFloat;
    args.add_partial = block.channels.begin > 0;
    args.d_row_offsets = kNoRowOffsets.data();
    args.next_b = Prefetch::over(block.next_taps, tiling_.points() * task.row_tiles * depth);
    const RowTileCursor row_tiles(task.tiles.size(), task.row_tiles);
    int64_t point = 0;
    for (const std::vector<TapRow>& rows : lines_) {
      along_x_.filter_line({reinterpret_cast<const float*>(block.taps.data()), rows, depth * row,
                            floats_at(scratch, filters_at_), filter_pitch_});
      const float* inputs = floats_at(scratch, inputs_at_) + point * input_pitch_ + block.channels.begin;
      for (RowTileCursor cursor = row_tiles; !cursor.done();) {
        const RowTiles tile = cursor.take(1, 0);
        const Segment segment{reinterpret_cast<const std::byte*>(inputs + tile.first_row * input_row_), nullptr, 0,
                              depth};
        const RowTiles line{&segment, 1, tile.mr, along_x_.points, input_pitch_ * kFloat, point * tile.mr, 0, nullptr};
        args.partial = reinterpret_cast<std::byte*>(products_of(tile, scratch) + column);
        kernels.multiply({&line, 1}, args);
      }
      point += along_x_.points;
    }
  }

  const Correlation c_;
  const WinogradBlocking blocking_;
  const Transform& along_x_;
  const std::vector<std::vector<TapRow>> lines_;
  const Tiling tiling_;
  const PackedTaps taps_;
  // In floats: a `row` is one tile's, a `pitch` one point's.
  const int64_t kc_, input_row_, input_pitch_, product_row_, filter_pitch_;
  std::optional<Microkernels> full_, edge_;  // For the panels of nr columns, and for a last one that is narrower.
  int64_t filters_at_, products_at_, inputs_at_;
};

}  // namespace

std::unique_ptr<Pass> make_lean_winograd_pass(const Setting& setting, const Correlation& correlation,
                                              const AxisTransforms& transforms, const WinogradBlocking& blocking,
                                              int64_t kc) {
  return std::make_unique<LeanWinogradPass>(setting, correlation, transforms, blocking, kc);
}

}  // namespace hone::impl::cpu
