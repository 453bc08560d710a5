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
    const Axis& x = c.axes[Correlation::kX];
    // Outputs a dilation apart share their inputs as neighbours do without one.
    shape_ = {x,
              x.stride <= 2 ? std::min(x.dilation, x.out) : 1,
              c.channels,
              c.features,
              c.groups,
              groups_per_vector(setting, c),
              c.taps() * c.channels * lanes_,
              shuffles_.data()};
    for (int64_t i = 0; i < std::ssize(shuffles_); ++i) {
      shuffles_[i] = int32_t(std::min(i % lanes_ / c.features, shape_.vector_groups - 1) * c.channels + i / lanes_);
    }
    kernel_ = strip_kernel(shape_, setting.arithmetic, setting.machine.isa);
    vectors_ = ceil_div(c.groups, shape_.vector_groups);
    line_strips_ = ceil_div(x.out, kStripPixels * shape_.spacing) * shape_.spacing;
    strips_ = c.pixels() / x.out * line_strips_;
    vector_blocks_ = std::min(vectors_, ceil_div(c.groups, config[kBlockGroups]));
    strip_blocks_ = std::min(strips_, ceil_div(config[kTasksEach] * config[kDepthwiseThreads], vector_blocks_));
    while (strip_blocks_ * vector_blocks_ % config[kDepthwiseThreads] != 0 && strip_blocks_ < strips_) ++strip_blocks_;
    needs_ = {.threads = config[kDepthwiseThreads],
              .packed = vectors_ * shape_.b_vector * word_,
              .scratch = c.taps() / x.taps * int64_t{sizeof(FilterLine)},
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
      Strip strip{operands.a, operands.b, lines, 0, 0, 0, 0, share_of(vectors_, vector_blocks_, index % vector_blocks_),
                  &output};
      const Range strips = share_of(strips_, strip_blocks_, index / vector_blocks_);
      for (int64_t line = strips.begin / line_strips_; line * line_strips_ < strips.end; ++line) {
        const int64_t first = line * line_strips_;
        run_line(line, intersect({strips.begin - first, strips.end - first}, {0, line_strips_}), strip, lines);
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
          for (int64_t f = 0; f < c_.features; ++f)
            *lane++ = from[group * c_.b_group + i * c_.b_channel + f * c_.b_feature];
        }
      }
    }
  }

  void run_line(int64_t line, Range strips, Strip& strip, FilterLine* lines) const {
    const auto& [images, z, y, x] = c_.axes;
    const std::array<int64_t, Correlation::kRank> at = c_.place(line * x.out);
    const Range z_taps = z.taps_inside(at[1]), y_taps = y.taps_inside(at[2]);
    strip.line_count = 0;
    for (int64_t tz = z_taps.begin; tz < z_taps.end; ++tz) {
      for (int64_t ty = y_taps.begin; ty < y_taps.end; ++ty) {
        lines[strip.line_count++] = {
            at[0] * images.a_pitch + z.position(at[1], tz) * z.a_pitch + y.position(at[2], ty) * y.a_pitch,
            (tz * y.taps + ty) * c_.channels * x.taps * lanes_};
      }
    }
    const int64_t line_offset = c_.d_origin + at[0] * images.d_pitch + at[1] * z.d_pitch + at[2] * y.d_pitch;
    const int64_t spacing = shape_.spacing;
    for (int64_t s = strips.begin; s < strips.end; ++s) {
      strip.first = s / spacing * spacing * kStripPixels + s % spacing;
      strip.pixels = std::min<int64_t>(kStripPixels, ceil_div(x.out - strip.first, spacing));
      strip.d_offset = line_offset + strip.first * x.d_pitch;
      if (strip.pixels > 0) kernel_(shape_, strip);
    }
  }

  const Correlation c_;
  const int64_t word_, lanes_;
  std::vector<int32_t> shuffles_;
  StripShape shape_;
  StripKernel kernel_;
  int64_t vectors_, line_strips_, strips_, vector_blocks_, strip_blocks_;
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
