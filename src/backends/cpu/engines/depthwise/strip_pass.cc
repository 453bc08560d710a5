
#include "backends/cpu/engines/depthwise/passes.h"
#include "backends/cpu/microkernels/microkernel.h"
#include "backends/cpu/microkernels/movers.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu {
namespace {

int64_t lanes_of(const Setting& s) {
  return microkernel_set(MicrokernelKind::outer_product, s.arithmetic, s.machine.isa).lanes;
}

// A task is a run of strips, in the order of the output, for a block of vectors.
class StripPass final : public Pass {
 public:
  StripPass(const Setting& setting, const Correlation& c, const Config& config)
      : c_(c),
        movers_(movers(setting.machine.isa)),
        word_(word_bytes(setting.arithmetic)),
        lanes_(lanes_of(setting)),
        shuffles_(c.channels * lanes_) {
    constexpr int64_t kPixelsAhead = int64_t{2} * kStripPixels;
    const Axis &y = c.axes[kY], &x = c.axes[kX];
    const bool lines = y.out > 1;
    // With dilation, it is the outputs one dilation apart that share their inputs, so a strip is made of those.
    shape_ = {
        .x = x,
        .spacing = x.stride <= 2 ? std::min(x.dilation, x.out) : 1,
        .channels = c.channels,
        .features = c.features,
        .groups = c.groups,
        .vector_groups = groups_per_vector(setting, c),
        .passes = c.channels == c.features ? c.channels : 1,
        .whole_vectors = floor_div(c.groups * c.channels - lanes_, groups_per_vector(setting, c) * c.channels) + 1,
        .row_pitch = y.dilation * y.d_pitch,
        .b_vector = c.taps() * c.channels * lanes_,
        .shuffles = shuffles_.data(),
        .lines_ahead = config[kPrefetch] * (lines ? std::min(y.stride, y.taps) : 1),
        .a_ahead = lines ? y.dilation * y.a_pitch : kPixelsAhead * x.stride * x.a_pitch,
        .d_ahead = lines ? y.dilation * y.d_pitch : kPixelsAhead * x.d_pitch};
    for (int64_t i = 0; i < std::ssize(shuffles_); ++i) {
      shuffles_[i] = int32_t(std::min(i % lanes_ / c.features, shape_.vector_groups - 1) * c.channels + i / lanes_);
      if (shape_.passes > 1 && i < lanes_) shuffles_[i] = int32_t(shuffles_[i] + (i + c.channels - 1) % c.channels);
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
    strip_blocks_ = std::min(strips_, ceil_div(depthwise_tasks(c, config), vector_blocks_));
    while (strip_blocks_ * vector_blocks_ % config[kDepthwiseThreads] != 0 && strip_blocks_ < strips_) ++strip_blocks_;
    Regions scratch;
    const int64_t most_lines = 2 * c.taps() / x.taps;
    scratch.add(2 * most_lines * int64_t{sizeof(FilterLine)});
    if (config[kCopyWindows] != 0) {
      copied_ = shape_;
      copied_->x.a_pitch = spread_bytes(lanes_ * kVectorsCopied * word_) / word_;
      copied_->lines_ahead = 0;
      copies_at_ = scratch.add(most_lines * reach() * copied_->x.a_pitch * word_);
    }
    needs_ = {.threads = config[kDepthwiseThreads],
              .packed = vectors_ * shape_.b_vector * word_,
              .scratch = scratch.size(),
              .total_rows = strip_blocks_};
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
  static constexpr int64_t kVectorsCopied = 4;

  int64_t reach() const { return (kStripPixels - 1) * shape_.x.stride + shape_.x.taps; }

  // A group of several channels reads its window once for each. Pixels that are a large power of two apart share a few
  // sets of the cache, so the window would not stay there: it is copied to adjacent lines first.
  void run_on_copies(const Strip& given, FilterLine* lines) const {
    const int64_t pitch = copied_->x.a_pitch, first = shape_.x.position(given.first);
    const Range present = shape_.x.inside(first, 1, reach());
    std::byte* copies = reinterpret_cast<std::byte*>(lines) + copies_at_;
    FilterLine* moved = lines + given.line_count;
    for (int64_t i = 0; i < given.line_count; ++i) {
      moved[i] = {(i * reach() - first) * pitch, lines[i].b_offset, lines[i].next_b_offset};
    }
    Strip strip = given;
    strip.lines = moved;
    for (int64_t vector = given.vectors.begin; vector < given.vectors.end; vector += kVectorsCopied) {
      strip.vectors = {vector, std::min(given.vectors.end, vector + kVectorsCopied)};
      const int64_t channel = vector * shape_.vector_groups * c_.channels;
      const int64_t end = std::min(c_.groups, strip.vectors.end * shape_.vector_groups) * c_.channels;
      for (int64_t i = 0; i < given.line_count; ++i) {
        movers_.copy({given.a + (lines[i].a_offset + (first + present.begin) * shape_.x.a_pitch + channel) * word_,
                      shape_.x.a_pitch * word_, copies + (i * reach() + present.begin) * pitch * word_, pitch * word_,
                      present.size(), (end - channel) * word_});
      }
      strip.a = copies - channel * word_;
      kernel_.run(*copied_, strip);
    }
  }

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
            const bool rotated = shape_.passes > 1;
            const int64_t channel = rotated ? f : i,
                          feature = rotated ? (f + shape_.passes - 1 - i) % shape_.passes : f;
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
      if (strip.pixels > 0) copied_ ? run_on_copies(strip, lines) : kernel_.run(shape_, strip);
    }
  }

  const Correlation c_;
  const Movers& movers_;
  const int64_t word_, lanes_;
  std::vector<int32_t> shuffles_;
  StripShape shape_;
  std::optional<StripShape> copied_;  // If windows are copied, their shape there.
  int64_t copies_at_ = 0;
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
