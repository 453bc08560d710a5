#include "backends/cpu/engines/depthwise/strip_walk.h"

#include <algorithm>

#include "backends/cpu/microkernels/x86/strip_generator.h"

namespace hone::impl::cpu {
namespace {

std::vector<int32_t> shuffles_for(const Correlation& c, const StripBlocking& blocking) {
  std::vector<int32_t> shuffles(c.channels * blocking.lanes);
  for (int64_t i = 0; i < std::ssize(shuffles); ++i) {
    const int64_t lane = i % blocking.lanes, group = std::min(lane / c.features, blocking.vector_groups - 1);
    const int64_t pass = i / blocking.lanes;
    const int64_t channel = c.channels == c.features ? (lane + c.channels - 1 - pass) % c.channels : pass;
    shuffles[i] = int32_t(group * c.channels + channel);
  }
  return shuffles;
}

bool same_edges(const StripShape& a, const StripShape& b) {
  return a.pixels == b.pixels && a.inputs.begin == b.inputs.begin && a.inputs.end == b.inputs.end;
}

}  // namespace

StripWalk::StripWalk(const Setting& setting, const Correlation& given, const Config& config)
    : c_(given.windows()),
      blocking_(setting, given, config, generates_strips(setting, c_)),
      a_bytes_(bytes_of(setting.problem.type_a, 1)),
      b_bytes_(word_bytes(setting.arithmetic)),
      d_bytes_(given.is_filter_gradient() ? kFloat : bytes_of(stored_as(setting.problem.type_d), 1)),
      shuffles_(shuffles_for(c_, blocking_)) {
  if (!make_kernels(setting, given.is_filter_gradient(), generates_strips(setting, c_))) {
    blocking_ = {setting, given, config, false};
    make_kernels(setting, given.is_filter_gradient(), false);
  }
  const int64_t rows = blocking_.bands.length, lines = c_.axes[kZ].taps * c_.axes[kY].taps;
  scratch_.add(rows * int64_t{sizeof(Row)});
  lines_at_ = scratch_.add(rows * lines * int64_t{sizeof(FilterLine)});
  if (blocking_.copies)
    copies_at_ = scratch_.add(lines * blocking_.width * kinds_[0].whole.shape.reach() * blocking_.lanes * kFloat);
  if (config[kDepthwiseThreads] > 1) scratch_.add(kPrefetchGap);
}

bool StripWalk::make_kernels(const Setting& setting, bool gradient, bool generated) {
  const Axis &y = c_.axes[kY], &x = c_.axes[kX];
  const Pieces& strips = blocking_.strips;
  const int64_t step = x.taps > 1 ? x.dilation : 1, tile_groups = blocking_.width * blocking_.vector_groups;
  StripShape shape{.gradient = gradient,
                   .type_a = setting.problem.type_a,
                   .zero_a = setting.problem.zero_a,
                   .taps = x.taps,
                   .stride = x.stride,
                   .inputs = {},
                   .a_pitch = step * x.a_pitch,
                   .d_pitch = strips.spacing * x.d_pitch,
                   .channels = c_.channels,
                   .features = c_.features,
                   .vector_groups = blocking_.vector_groups,
                   .b_vector = c_.terms() * blocking_.lanes,
                   .shuffles = shuffles_.data(),
                   .lines_ahead = blocking_.prefetch ? std::min({y.stride, y.taps, int64_t{4}}) : 0,
                   .copies = blocking_.copies,
                   .takes_rows = blocking_.rows_together > 1,
                   .looks_ahead = blocking_.looks_ahead};
  if (blocking_.prefetch && blocking_.vector_blocks == 1) {
    shape.a_in_order = shape.a_pitch == c_.groups * c_.channels;
    shape.d_in_order = shape.d_pitch == c_.groups * c_.features;
  }
  const Epilogue epilogue(setting.problem, sum_type(setting.arithmetic));
  const auto make = [&](Kernel& kernel, int64_t groups) {
    kernel.shape = shape;
    kernel.shape.groups = groups;
    if constexpr (kHasGenerators) {
      if (generated) kernel.code = x86::generate_strip_kernel(kernel.shape, epilogue, setting.machine.isa);
    }
    kernel.entry = generated ? kernel.code.entry<StripKernel>()
                             : portable_strip_kernel(kernel.shape, setting.arithmetic, setting.machine.isa);
    return kernel.entry != nullptr;
  };
  kinds_.clear();
  kind_of_strip_.resize(strips.count);
  for (int64_t strip = 0; strip < strips.count; ++strip) {
    shape.pixels = strips.size(strip);
    shape.inputs = x.inside(x.position(strips.first(strip)), step, shape.reach());
    if (shape.inputs.size() == 0) shape.inputs = {};
    const bool like_the_last = !kinds_.empty() && same_edges(kinds_.back().whole.shape, shape);
    kind_of_strip_[strip] = uint32_t(kinds_.size()) - (like_the_last ? 1 : 0);
    if (like_the_last) continue;
    Kind& kind = kinds_.emplace_back();
    kind.whole.shape = shape;
    if (c_.groups >= tile_groups && !make(kind.whole, tile_groups)) return false;
    if (c_.groups % tile_groups != 0 && !make(kind.last, c_.groups % tile_groups)) return false;
  }
  return true;
}

int64_t StripWalk::list_rows(int64_t band, Row* rows, FilterLine* lines) const {
  const Axis &images = c_.axes[kImage], &z = c_.axes[kZ], &y = c_.axes[kY], &x = c_.axes[kX];
  const Pieces& bands = blocking_.bands;
  const int64_t plane = band / bands.count, image = plane / z.out, depth = plane % z.out;
  const int64_t first = bands.first(band % bands.count), count = bands.size(band % bands.count);
  const int64_t filter_line = c_.channels * x.taps * blocking_.lanes * b_bytes_;
  const Range z_taps = z.taps_inside(depth);
  int64_t listed = 0;
  Range last_taps;
  for (int64_t row = first; row < first + count * bands.spacing; row += bands.spacing) {
    const Range y_taps = y.taps_inside(row);
    if (listed > 0 && rows[listed - 1].count < blocking_.rows_together && y_taps.begin == last_taps.begin &&
        y_taps.end == last_taps.end) {
      ++rows[listed - 1].count;
      continue;
    }
    last_taps = y_taps;
    Row& own = rows[listed++];
    own.count = 1;
    const auto input_line = [&](int64_t tz, int64_t at_row, int64_t ty) {
      return (image * images.a_pitch + z.position(depth, tz) * z.a_pitch + y.position(at_row, ty) * y.a_pitch) *
             a_bytes_;
    };
    own.lines = lines;
    for (int64_t tz = z_taps.begin; tz < z_taps.end; ++tz) {
      for (int64_t ty = y_taps.begin; ty < y_taps.end; ++ty)
        *lines++ = {input_line(tz, row, ty), (tz * y.taps + ty) * filter_line};
    }
    own.lines_end = lines;
    own.column = c_.d_origin + image * images.d_pitch + depth * z.d_pitch + row * y.d_pitch;
    const int64_t down = blocking_.prefetch == Ahead::row ? bands.spacing : 0;
    const int64_t along = blocking_.prefetch == Ahead::strip ? blocking_.strips.length * blocking_.strips.spacing : 0;
    own.next_a = input_line(z_taps.end - 1, row + down, y.taps - kinds_[0].whole.shape.lines_ahead) +
                 (along * x.stride + (x.taps - 1) / 2 * x.dilation) * x.a_pitch * a_bytes_;
    own.next_d = (own.column + down * y.d_pitch + along * x.d_pitch) * d_bytes_;
  }
  return listed;
}

void StripWalk::run(const Tensors& tensors, Range vectors, Range columns, std::byte* scratch) const {
  const Axis &y = c_.axes[kY], &x = c_.axes[kX];
  const Pieces& strips = blocking_.strips;
  const Range groups{vectors.begin * blocking_.vector_groups,
                     std::min(vectors.end * blocking_.vector_groups, c_.groups)};
  const int64_t tile_groups = blocking_.width * blocking_.vector_groups, whole_tiles = groups.size() / tile_groups;
  const int64_t last_group = groups.begin + whole_tiles * tile_groups;
  const std::byte* const d = tensors.output != nullptr ? static_cast<const std::byte*>(tensors.output->d)
                                                       : reinterpret_cast<const std::byte*>(tensors.dy);
  const auto start_at = [&](int64_t group, int64_t tiles) {
    Strip strip{};
    strip.b = tensors.b + group / blocking_.vector_groups * c_.terms() * blocking_.lanes * b_bytes_;
    strip.tiles = tiles;
    strip.output = tensors.output;
    strip.channel = group * c_.features;
    strip.dy = tensors.dy;
    strip.channels_left = (c_.groups - group) * c_.channels;
    strip.line_bytes = y.dilation * y.a_pitch * a_bytes_;
    strip.a_row_bytes = blocking_.bands.spacing * y.stride * y.a_pitch * a_bytes_;
    strip.dy_row_bytes = blocking_.bands.spacing * y.d_pitch * d_bytes_;
    strip.copies = scratch + copies_at_;
    return strip;
  };
  Strip whole = start_at(groups.begin, whole_tiles), last = start_at(last_group, 1);
  auto* const rows = reinterpret_cast<Row*>(scratch);
  for (int64_t band = columns.begin / strips.count; band * strips.count < columns.end; ++band) {
    const int64_t row_count = list_rows(band, rows, reinterpret_cast<FilterLine*>(scratch + lines_at_));
    const Range own =
        intersect({columns.begin - band * strips.count, columns.end - band * strips.count}, {0, strips.count});
    for (int64_t i = own.begin; i < own.end; ++i) {
      const Kind& kind = kinds_[kind_of_strip_[i]];
      const int64_t first = strips.first(i), a_at = x.position(first) * x.a_pitch, d_at = first * x.d_pitch;
      const auto call = [&](const Kernel& kernel, Strip& strip, int64_t group, const Row& row) {
        strip.a = tensors.a + (a_at + group * c_.channels) * a_bytes_;
        strip.rows = row.count;
        strip.lines = row.lines;
        strip.lines_end = row.lines_end;
        strip.column = row.column + d_at + strip.channel;
        if (const StripShape& shape = kernel.shape; shape.lines_ahead > 0) {
          const int64_t a_share = group * c_.channels * (shape.a_in_order ? shape.new_inputs() : 1);
          const int64_t d_share = strip.channel * (shape.d_in_order ? shape.pixels : 1);
          strip.next_a = tensors.a + row.next_a + (a_at + a_share) * a_bytes_;
          strip.next_d = d + row.next_d + (d_at + d_share) * d_bytes_;
        }
        kernel.entry(strip, kernel.shape);
      };
      for (const Row* row = rows; row < rows + row_count; ++row) {
        if (whole_tiles > 0) call(kind.whole, whole, groups.begin, *row);
        if (last_group < groups.end) call(kind.last, last, last_group, *row);
      }
    }
  }
}

}  // namespace hone::impl::cpu
