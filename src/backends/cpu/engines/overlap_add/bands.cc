#include "backends/cpu/engines/overlap_add/bands.h"

#include <algorithm>

#include "backends/cpu/engines/dense/blocking.h"
#include "base/once.h"

namespace hone::impl::cpu {
namespace {

// All phases must have equally many taps, and a frame must fill a vector of any instruction set.
bool folds_overlap(const Correlation& lines) {
  constexpr int64_t kShortSum = 32, kWidestVector = 16;
  const Axis& x = lines.axes[kX];
  return lines.channels <= kShortSum && lines.groups == 1 && x.b_pitch > 0 && x.taps % x.stride == 0 &&
         x.stride * lines.features >= kWidestVector;
}

}  // namespace

const Algorithm& band_algorithm() {
  return made_once([] { return implicit_algorithm(); });
}

Correlation band_product(const Correlation& lines, Arithmetic arithmetic, int64_t rows, bool in_place) {
  const auto& [images, z, y, x] = lines.axes;
  Correlation c = lines;
  c.features = c.d_group = x.taps * lines.features;
  c.b_origin += std::min<int64_t>(0, (x.taps - 1) * x.b_pitch);
  c.d_origin = c.bias_group = 0;
  // Long rows are spread over the sets of the cache. Short ones would only waste it.
  const int64_t word = word_bytes(arithmetic), row_bytes = c.groups * c.features * word;
  const int64_t d_pitch = (row_bytes < 8 * kCacheLine ? row_bytes : spread_bytes(row_bytes)) / word;
  const int64_t a_pitch = in_place ? x.a_pitch : c.groups * c.channels;
  c.axes = {{{},
             {.in = z.taps, .taps = z.taps, .a_pitch = y.taps * rows * a_pitch, .b_pitch = z.b_pitch},
             {.in = y.taps, .taps = y.taps, .a_pitch = rows * a_pitch, .b_pitch = y.b_pitch},
             {.in = rows, .out = rows, .a_pitch = a_pitch, .d_pitch = d_pitch}}};
  if (!folds_overlap(lines)) return c;
  const int64_t hop = x.stride * lines.features, overlap = x.taps / x.stride;
  c.features = c.d_group = hop;
  c.b_origin += (overlap - 1) * hop;
  c.axes[kX] = {.in = rows,
                .out = std::max<int64_t>(1, rows - overlap + 1),
                .taps = overlap,
                .a_pitch = a_pitch,
                .b_pitch = -hop,
                .d_pitch = hop};
  return c;
}

Bands::Bands(const Setting& setting, const Correlation& lines, const Config& config)
    : mirrored(lines.axes[kX].b_pitch < 0),
      x(lines.axes[kX]),
      overlap(ceil_div(x.taps, x.stride)),
      line_count(lines.pixels() / x.out),
      by_team(config[0] != 0),
      folded(folds_overlap(lines)) {
  std::copy(config.begin() + 1, config.end(), product_config.begin());
  threads = product_config[kThreads];
  if (mirrored) x.origin = x.out - 1 - x.position(x.in - 1, x.taps - 1);
  frames = {floor_div(-x.origin, x.stride), floor_div(x.out - 1 - x.origin, x.stride) + 1};

  // The team's band fills its caches, but has rows enough to repay reading B.
  constexpr int64_t kFewestRowsOfTeam = 512;
  const int64_t row_bytes = lines.groups * x.taps * lines.features * word_bytes(setting.arithmetic);
  const int64_t wanted =
      by_team ? std::max(kFewestRowsOfTeam, threads * setting.machine.l2 / row_bytes) : product_config[kMc];
  pieces = x.in < wanted + overlap ? 1 : ceil_div(frames.size(), std::max(wanted, overlap));
  line_blocks = pieces > 1 ? line_count : ceil_div(line_count, std::max<int64_t>(1, wanted / x.in));
  while (!by_team && count() % threads != 0) {
    if (line_blocks < line_count && count() < kManyTasks * threads) {
      ++line_blocks;
    } else if (pieces < frames.size() && count() < 4 * threads) {  // Each further piece repeats a few products.
      ++pieces;
    } else {
      break;
    }
  }
  block_lines = ceil_div(line_count, line_blocks);
  segment = ceil_div(frames.size(), pieces) + overlap - 1;
  if (!folded) segment = std::min(segment, x.in);

  const auto reads_one_input = [](const Axis& axis) { return axis.taps == 1 && axis.interior().size() == axis.out; };
  in_place = !folded && block_lines == 1 && reads_one_input(lines.axes[kZ]) && reads_one_input(lines.axes[kY]);
  product = band_product(lines, setting.arithmetic, rows(), in_place);
  if (by_team) return;
  product_config[kMc] = rows();
  product_config[kThreads] = 1;
}

Bands::Band Bands::band(int64_t index) const {
  const Range own = share_of(frames.size(), pieces, index % pieces);
  const int64_t first_input = frames.begin + own.begin - overlap + 1;
  return {share_of(line_count, line_blocks, index / pieces),
          {frames.begin + own.begin, frames.begin + own.end},
          folded ? first_input : std::clamp<int64_t>(first_input, 0, x.in - segment)};
}

}  // namespace hone::impl::cpu
