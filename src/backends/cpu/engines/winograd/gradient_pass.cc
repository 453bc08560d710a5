#include <cstring>

#include "backends/cpu/engines/winograd/passes.h"
#include "backends/cpu/pack/row_tiles.h"

namespace hone::impl::cpu {
namespace {

// Works in rounds: a round transforms some tiles, then adds their products to the sums of every point.
class WinogradGradientPass final : public Pass {
 public:
  WinogradGradientPass(const Setting& setting, const Correlation& forward, const AxisTransforms& transforms,
                       int64_t width, int64_t tiles_at_once, int64_t threads)
      : c_(forward),
        set_(microkernel_set(MicrokernelKind::outer_product, Arithmetic::f32, setting.machine.isa)),
        tiling_(setting, forward, transforms, set_.lanes),
        width_(width),
        rounds_(ceil_div(tiling_.tiles(), tiles_at_once)),
        input_row_(spread_pitch(c_.channels)),
        gradient_row_(spread_pitch(c_.features)),
        sum_row_(round_up(c_.channels, set_.lanes)),
        input_pitch_(spread_pitch(ceil_div(tiling_.tiles(), rounds_) * input_row_)),
        gradient_pitch_(spread_pitch(ceil_div(tiling_.tiles(), rounds_) * gradient_row_)),
        // After a single round, sums are finished as they are made, and never leave the cache.
        held_features_(rounds_ > 1 ? c_.features : std::min(c_.features, kFeaturesAtOnce)),
        held_row_(rounds_ > 1 ? sum_row_ : std::min(sum_row_, kVectorsAtOnce * set_.lanes)),
        sum_pitch_(spread_pitch(held_features_ * held_row_)) {
    Regions shared, scratch;
    scratch.add(tiling_.scratch_bytes());
    shared.add(tiling_.points() * input_pitch_ * kFloat);
    gradients_at_ = shared.add(tiling_.points() * gradient_pitch_ * kFloat);
    sums_at_ = (rounds_ > 1 ? shared : scratch).add(tiling_.points() * sum_pitch_ * kFloat);
    needs_.threads = threads;
    // The features come in parts of two sizes at most, and the columns in panels of two widths.
    std::vector<int64_t> heights;
    for (const int64_t part : {int64_t{0}, feature_parts() - 1}) {
      const int64_t rows = features_of(part).size();
      for (const int64_t mr : mr_values(rows, row_tiles_of(rows))) heights.push_back(mr);
    }
    for (const int64_t columns : {held_row_, sum_row_ % held_row_}) {
      for (const int64_t vectors : {std::min(width, columns / set_.lanes), columns / set_.lanes % width}) {
        if (vectors == 0 || kernels_[vectors - 1]) continue;
        kernels_[vectors - 1].emplace(setting.machine,
                                      MicrokernelDescription{.kind = MicrokernelKind::outer_product,
                                                             .arithmetic = Arithmetic::f32,
                                                             .width = vectors,
                                                             .last_columns = vectors * set_.lanes,
                                                             .a_row_stride = kFloat,
                                                             .a_word_stride = gradient_row_ * kFloat,
                                                             .b_stride = input_row_ * kFloat},
                                      heights);
      }
    }
    needs_.shared = shared.size();
    needs_.scratch = scratch.size();
  }

  void run(const Operands& operands, const Resources& resources) const override {
    for (int64_t group = 0; group < c_.groups; ++group) {
      for (int64_t round = 0; round < rounds_; ++round) {
        const Range tiles = share_of(tiling_.tiles(), rounds_, round);
        transform(operands, resources, group, tiles);
        rounds_ > 1 ? accumulate(resources, tiles.size(), round > 0) : multiply_and_finish(operands, resources, group);
      }
      if (rounds_ == 1) continue;
      resources.team.for_each(c_.features, [&](int64_t feature, int64_t worker) {
        tiling_.finish_filter({at(resources.shared, sums_at_) + feature * sum_row_, sum_pitch_}, group, feature,
                              {0, c_.channels}, operands, at(resources.scratch_of(worker), 0));
      });
    }
  }

 private:
  static constexpr int64_t kFeaturesAtOnce = 24, kVectorsAtOnce = 12;

  static float* at(std::byte* base, int64_t offset) { return reinterpret_cast<float*>(base + offset); }

  int64_t feature_parts() const {
    const int64_t small_parts = ceil_div(c_.features, kFeaturesAtOnce);
    return rounds_ > 1 ? std::min(ceil_div(4 * needs_.threads, tiling_.points()), small_parts) : small_parts;
  }
  Range features_of(int64_t part) const {
    return rounds_ > 1 ? share_of(c_.features, feature_parts(), part) : block_of(c_.features, held_features_, part);
  }
  int64_t row_tiles_of(int64_t features) const { return ceil_div(features, set_.max_mr(width_)); }

  void transform(const Operands& operands, const Resources& resources, int64_t group, Range tiles) const {
    const int64_t parts = std::min(tiles.size(), 4 * needs_.threads);
    resources.team.for_each(parts, [&](int64_t part, int64_t worker) {
      const Range own = share_of(tiles.size(), parts, part), numbered{tiles.begin + own.begin, tiles.begin + own.end};
      float* scratch = at(resources.scratch_of(worker), 0);
      float* inputs = at(resources.shared, 0) + own.begin * input_row_;
      tiling_.transform_inputs(reinterpret_cast<const float*>(operands.b) + group * c_.a_group, numbered, c_.channels,
                               {inputs, input_pitch_}, input_row_, scratch);
      for (int64_t row = 0; sum_row_ > c_.channels && row < tiling_.points() * own.size(); ++row) {
        std::memset(inputs + row / own.size() * input_pitch_ + row % own.size() * input_row_ + c_.channels, 0,
                    (sum_row_ - c_.channels) * kFloat);
      }
      tiling_.transform_gradients(
          reinterpret_cast<const float*>(operands.a) + group * c_.d_group, numbered, c_.features,
          {at(resources.shared, gradients_at_) + own.begin * gradient_row_, gradient_pitch_}, gradient_row_, scratch);
    });
  }

  void accumulate(const Resources& resources, int64_t tiles, bool add) const {
    const int64_t points = tiling_.points(), parts = feature_parts();
    resources.team.for_each(points * parts, [&](int64_t index, int64_t /*worker*/) {
      const Range features = features_of(index % parts);
      multiply(resources.shared, index / parts, tiles, features, {0, sum_row_},
               at(resources.shared, sums_at_) + index / parts * sum_pitch_ + features.begin * sum_row_, add);
    });
  }

  void multiply_and_finish(const Operands& operands, const Resources& resources, int64_t group) const {
    const int64_t row_blocks = feature_parts();
    resources.team.for_each(row_blocks * ceil_div(sum_row_, held_row_), [&](int64_t index, int64_t worker) {
      const Range features = features_of(index % row_blocks);
      const Range columns = block_of(sum_row_, held_row_, index / row_blocks);
      float* sums = at(resources.scratch_of(worker), sums_at_);
      for (int64_t point = 0; point < tiling_.points(); ++point) {
        multiply(resources.shared, point, tiling_.tiles(), features, columns, sums + point * sum_pitch_, false);
      }
      for (int64_t r = 0; r < features.size(); ++r) {
        tiling_.finish_filter({sums + r * held_row_, sum_pitch_}, group, features.begin + r,
                              intersect(columns, {0, c_.channels}), operands, at(resources.scratch_of(worker), 0));
      }
    });
  }

  void multiply(std::byte* shared, int64_t point, int64_t tiles, Range features, Range columns, float* sums,
                bool add) const {
    const float* gradients = at(shared, gradients_at_) + point * gradient_pitch_ + features.begin;
    const float* inputs = at(shared, 0) + point * input_pitch_;
    const int64_t nr = width_ * set_.lanes, row_tiles = row_tiles_of(features.size());
    const int64_t row_stride = kFloat, depth = tiles;  // The sum runs over Winograd's tiles.
    MatrixRowTiles matrix;
    const std::span<const RowTiles> runs = matrix.fill(gradients, row_stride, features.size(), row_tiles, depth);
    MicrokernelArgs args{};
    args.d_row_offsets = kNoRowOffsets.data();
    args.partial_stride = held_row_ * kFloat;
    args.add_partial = add;
    for (int64_t column = columns.begin; column < columns.end; column += nr) {
      args.b = reinterpret_cast<const std::byte*>(inputs + column);
      args.columns = std::min(nr, columns.end - column);
      args.partial = reinterpret_cast<std::byte*>(sums + column - columns.begin);
      kernels_[args.columns / set_.lanes - 1]->multiply(runs, args);
    }
  }

  const Correlation c_;
  const MicrokernelSet& set_;
  std::array<std::optional<Microkernels>, kMaxWidth> kernels_;  // By width - 1.
  const Tiling tiling_;
  const int64_t width_, rounds_;
  // In floats: a `row` is one tile's or one feature's, a `pitch` one point's.
  const int64_t input_row_, gradient_row_, sum_row_, input_pitch_, gradient_pitch_, held_features_, held_row_,
      sum_pitch_;
  int64_t gradients_at_, sums_at_;
};

}  // namespace

std::unique_ptr<Pass> make_winograd_gradient_pass(const Setting& setting, const Correlation& forward,
                                                  const AxisTransforms& transforms, int64_t width,
                                                  int64_t tiles_at_once, int64_t threads) {
  return std::make_unique<WinogradGradientPass>(setting, forward, transforms, width, tiles_at_once, threads);
}

}  // namespace hone::impl::cpu
