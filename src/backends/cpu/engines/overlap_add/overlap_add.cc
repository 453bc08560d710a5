// The engine `overlap_add`: the problems that it takes, its knobs and its cost model.
#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/dense/blocking.h"
#include "backends/cpu/engines/late_epilogue.h"
#include "backends/cpu/engines/overlap_add/band_pass.h"
#include "backends/cpu/engines/overlap_add/bands.h"

namespace hone::impl::cpu {
namespace {

// None of these conditions depends on a size that may be a range.
std::optional<KnobSpace> overlap_add_space(const Setting& s, const Correlation& lines) {
  constexpr int64_t kMostOverlap = 32;  // A band needs more rows than this, each as long as a line of taps.
  const Axis& x = lines.axes[kX];
  if (x.taps == 1 || x.dilation != 1 || std::abs(x.b_pitch) != lines.features) return std::nullopt;
  if (x.stride > x.taps || x.taps > kMostOverlap * x.stride) return std::nullopt;
  // Without a stride it gains only by filling the vectors. Many narrow groups are for `depthwise`.
  if ((x.stride == 1 && lines.features >= outer_products_of(s).lanes) || lines.groups > lines.channels)
    return std::nullopt;
  const Correlation product = band_product(lines, s.arithmetic, lines.pixels() / x.out * x.in, false);
  std::vector<Knob> knobs = band_algorithm().space(s, product).value().knobs();
  knobs.insert(knobs.begin(), {"band", {0, s.machine.threads > 1 ? 1 : 0}, kBandNames});
  return KnobSpace(std::move(knobs));
}

std::optional<double> overlap_add_cost(const Setting& s, const Correlation& lines, const Config& config, bool cold) {
  constexpr double kPerFrame = 2, kPerLine = 200;  // To set up the loops of the overlap-add and of the epilogue.
  const Bands bands(s, lines, config);
  if (bands.by_team ? bands.threads == 1 : bands.product_config[kSplit] > 1) return std::nullopt;
  const Correlation& c = bands.product;
  const std::optional<double> product = band_algorithm().cost(s, c, bands.product_config, false);
  if (!product) return std::nullopt;

  const int64_t lanes = outer_products_of(s).lanes, threads = bands.threads;
  const auto word = double(word_bytes(s.arithmetic)), rows = double(c.groups * bands.rows());
  const double depth = double(c.terms()) / double(elements_per_word(s.arithmetic));
  const double copies =
      bands.in_place ? 0 : 2 * double(c.groups * c.inputs() * c.channels * element_bytes(s.arithmetic)) * kFromL3;
  const LateEpilogue epilogue(s, lines.features, bands.mirrored ? -bands.x.d_pitch : bands.x.d_pitch);
  const double adding = kPerFrame + double(ceil_div(bands.x.stride * lines.features, lanes) * (bands.overlap + 1)) / 2;
  const double each_frame = (bands.folded ? 0 : adding) + double(bands.x.stride) * epilogue.cycles_per_pixel(lanes);
  // The products are written and read again. The team's are mostly read by another core.
  const double product_bytes = rows * double(c.features) * word;
  const double sums = double(c.groups * bands.block_lines) *
                          (kPerLine + double(ceil_div(bands.frames.size(), bands.pieces)) * each_frame) +
                      2 * product_bytes * (bands.by_team ? kFromL3 : reread(s.machine, product_bytes));
  const double b_bytes = double(c.groups * c.features) * depth * word;
  double cycles = parallel_cycles(double(bands.count()) * (copies + *product + sums), bands.count(), threads);
  if (bands.by_team) {
    cycles = double(bands.count()) * (*product + parallel_cycles(sums, threads, threads) +
                                      (bands.in_place ? 0 : parallel_cycles(copies, bands.block_lines, threads)));
  }
  return cold ? with_stream(cycles, b_bytes, threads, bands.by_team ? threads : 1, bands.count()) : cycles;
}

std::string overlap_add_format(const Setting& s, const Correlation& lines, const Config& config) {
  const Bands bands(s, lines, config);
  return "lines," + band_algorithm().format(s, bands.product, bands.product_config);
}

void describe_overlap_add(const Setting& s, const Correlation& lines, const Config& config, Description& description) {
  const Bands bands(s, lines, config);
  description.insert(description.end(), {config[0], bands.threads, bands.line_blocks, bands.pieces});
  band_algorithm().describe(s, bands.product, bands.product_config, description);
}

}  // namespace

Algorithm overlap_add_algorithm() {
  return {.info = {"overlap_add", "a product and an overlap-add, for transposed convolutions with few channels", "1"},
          .most_in_a_word = kMostInAWord,
          .space = overlap_add_space,
          .cost = overlap_add_cost,
          .build = make_band_pass,
          .format = overlap_add_format,
          .describe = describe_overlap_add,
          .correlations = line_correlations_of};
}

}  // namespace hone::impl::cpu
