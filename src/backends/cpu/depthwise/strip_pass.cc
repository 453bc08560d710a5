#include <cstring>

#include "backends/cpu/depthwise/passes.h"
#include "backends/cpu/simd/strips.h"
#include "backends/cpu/simd/tile.h"

namespace hone::impl::cpu {
namespace {

int64_t lanes_of(const Setting& s) { return tile_set(TileKind::across, s.arithmetic, s.machine.isa).lanes; }

// A task is a run of strips, in the order of the output, for a block of vectors.
class StripPass final : public Pass {
 public:
  StripPass(const Setting& setting, const Correlation& c, const Config& config)
      : c_(c), word_(word_bytes(setting.arithmetic)), lanes_(lanes_of(setting)), shuffles_(c.channels * lanes_) {
    constexpr int64_t kPixelsAhead = int64_t{2} * kStripPixels;
    const Axis &y = c.axes[Correlation::kY], &x = c.axes[Correlation::kX];
    const bool lines = y.out > 1;
    // Outputs a dilation apart share their inputs as neighbours do without one.
    shape_ = {
        .x = x,
        .spacing = x.stride <= 2 ? std::min(x.dilation, x.out) : 1,
        .channels = c.channels,
        .features = c.features,
        .groups = c.groups,
        .vector_groups = groups_per_vector(setting, c),
        .turns = c.channels == c.features ? c.channels : 1,
        .whole_vectors = floor_div(c.groups * c.channels - lanes_, groups_per_vector(setting, c) * c.channels) + 1,
        .row_pitch = y.dilation * y.d_pitch,
        .b_vector = c.taps() * c.channels * lanes_,
        .shuffles = shuffles_.data(),
        .lines_ahead = config[kPrefetch] * (lines ? std::min(y.stride, y.taps) : 1),
        .a_ahead = lines ? y.dilation * y.a_pitch : kPixelsAhead * x.stride * x.a_pitch,
        .d_ahead = lines ? y.dilation * y.d_pitch : kPixelsAhead * x.d_pitch};
    for (int64_t i = 0; i < std::ssize(shuffles_); ++i) {
      shuffles_[i] = int32_t(std::min(i % lanes_ / c.features, shape_.vector_groups - 1) * c.channels + i / lanes_);
      if (shape_.turns > 1 && i < lanes_) shuffles_[i] = int32_t(shuffles_[i] + (i + c.channels - 1) % c.channels);
    }
    kernel_ = strip_kernel(shape_, setting.arithmetic, setting.machine.isa);
    vectors_ = ceil_div(c.groups, shape_.vector_groups);
    line_strips_ = ceil_div(x.out, kStripPixels * shape_.spacing) * shape_.spacing;
    rows_ = y.stride == 1 && y.taps > 1 ? std::min(config[kStripRows], kernel_.most_rows) : 1;
    // A band is one row of outputs, or two that are a dilation apart.
    for (int64_t row = 0; row < y.out; ++row) {
      if (row / y.dilation % rows_ == 0) bands_.push_back(row);
    }
    strips_ = c.pixels() / x.out / y.out * std::ssize(bands_) * line_strips_;
    vector_blocks_ = std::min(vectors_, ceil_div(c.groups, config[kBlockGroups]));
    strip_blocks_ = std::min(strips_, ceil_div(config[kTasksEach] * config[kDepthwiseThreads], vector_blocks_));
    while (strip_blocks_ * vector_blocks_ % config[kDepthwiseThreads] != 0 && strip_blocks_ < strips_) ++strip_blocks_;
    needs_ = {.threads = config[kDepthwiseThreads],
              .packed = vectors_ * shape_.b_vector * word_,
              .scratch = 2 * c.taps() / x.taps * int64_t{sizeof(FilterLine)},
              .total_rows = strip_blocks_,
              .format = "lanes"};
  }

  void pack(const std::byte* b, std::byte* packed, const Resources& resources) const override {
    resources.team.for_each(vectors_, [&](int64_t vector, int64_t /*worker*/) {
      word_ == 4 ? pack_vector<float>(b, packed, vector) : pack_vector<double>(b, packed, vector);
    });
  }

  void run(const Operands& operands, const Resources& resources) const override {
    resources.team.for_each(vector_blocks_ * strip_blocks_, [&](int64_t index, int64_t worker) {
      const Output output = operands.output_for(index / vector_blocks_);
      auto* lines = reinterpret_cast<FilterLine*>(resources.scratch_of(worker));
      Strip strip{
          operands.a, operands.b, lines, 0, 0, 0, 0, 0, share_of(vectors_, vector_blocks_, index % vector_blocks_),
          &output};
      const Range strips = share_of(strips_, strip_blocks_, index / vector_blocks_);
      for (int64_t band = strips.begin / line_strips_; band * line_strips_ < strips.end; ++band) {
        const int64_t first = band * line_strips_;
        run_band(band, intersect({strips.begin - first, strips.end - first}, {0, line_strips_}), strip, lines);
      }
    });
  }

 private:
  template <class T>
  void pack_vector(const std::byte* b, std::byte* packed, int64_t vector) const {
    const Range groups = block_of(c_.groups, shape_.vector_groups, vector);
    T* to = reinterpret_cast<T*>(packed) + vector * shape_.b_vector;
    std::fill_n(to, shape_.b_vector, T{0});
    for (int64_t tap = 0; tap < c_.taps(); ++tap) {
      const T* from = reinterpret_cast<const T*>(b) + c_.b_offset(tap);
      for (int64_t i = 0; i < c_.channels; ++i) {
        T* lane = to + ((tap / shape_.x.taps * c_.channels + i) * shape_.x.taps + tap % shape_.x.taps) * lanes_;
        for (int64_t group = groups.begin; group < groups.end; ++group) {
          for (int64_t f = 0; f < c_.features; ++f) {
            const bool moves = shape_.turns > 1;
            const int64_t channel = moves ? f : i, feature = moves ? (f + shape_.turns - 1 - i) % shape_.turns : f;
            *lane++ = from[group * c_.b_group + channel * c_.b_channel + feature * c_.b_feature];
          }
        }
      }
    }
  }

  void run_band(int64_t band, Range strips, Strip& strip, FilterLine* lines) const {
    const auto& [images, z, y, x] = c_.axes;
    const int64_t plane = band / std::ssize(bands_), line_elements = c_.channels * x.taps * lanes_;
    const std::array at{plane / z.out, plane % z.out, bands_[band % std::ssize(bands_)]};
    strip.rows = at[2] + y.dilation < y.out ? rows_ : 1;
    const Range z_taps = z.taps_inside(at[1]),
                y_taps = y.inside(y.position(at[2]), y.dilation, y.taps + strip.rows - 1);
    strip.line_count = 0;
    for (int64_t tz = z_taps.begin; tz < z_taps.end; ++tz) {
      for (int64_t ty = y_taps.begin; ty < y_taps.end; ++ty) {
        const int64_t b_offset = (tz * y.taps + ty) * line_elements;
        lines[strip.line_count++] = {
            at[0] * images.a_pitch + z.position(at[1], tz) * z.a_pitch + y.position(at[2], ty) * y.a_pitch,
            ty < y.taps ? b_offset : -1, ty > 0 ? b_offset - line_elements : -1};
      }
    }
    const int64_t line_offset = c_.d_origin + at[0] * images.d_pitch + at[1] * z.d_pitch + at[2] * y.d_pitch;
    const int64_t spacing = shape_.spacing;
    for (int64_t s = strips.begin; s < strips.end; ++s) {
      strip.first = s / spacing * spacing * kStripPixels + s % spacing;
      strip.pixels = std::min<int64_t>(kStripPixels, ceil_div(x.out - strip.first, spacing));
      strip.d_offset = line_offset + strip.first * x.d_pitch;
      if (strip.pixels > 0) kernel_.run(shape_, strip);
    }
  }

  const Correlation c_;
  const int64_t word_, lanes_;
  std::vector<int32_t> shuffles_;
  StripShape shape_;
  StripKernel kernel_;
  std::vector<int64_t> bands_;  // The first row of each, in one plane.
  int64_t rows_, vectors_, line_strips_, strips_, vector_blocks_, strip_blocks_;
};

}  // namespace

int64_t groups_per_vector(const Setting& setting, const Correlation& c) {
  const int64_t widest = std::max(c.channels, c.features);
  return setting.arithmetic == Arithmetic::f64 && widest > 1 ? 0 : lanes_of(setting) / widest;
}

std::unique_ptr<Pass> make_strip_pass(const Setting& setting, const Correlation& correlation, const Config& config) {
  return std::make_unique<StripPass>(setting, correlation, config);
}

}  // namespace hone::impl::cpu
