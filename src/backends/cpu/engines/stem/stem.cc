// The engine `stem`, for the filter gradients of layers with few input channels: its knobs and its cost model.
//
// `implicit` lays its vectors along the terms of a window, so it must pack every window, a few bytes at a time, and
// leaves lanes empty. This engine computes the transpose. Its vectors lie along the features of dy, which is read in
// place, and the inputs are broadcast one by one from wherever they lie.
#include <cmath>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/stem/blocking.h"
#include "backends/cpu/engines/stem/stem_pass.h"

namespace hone::impl::cpu {
namespace {

std::optional<KnobSpace> stem_space(const Setting& s, const Correlation& gradient) {
  // Every task holds the whole filter, and copies the inputs that its windows skip along with those that they meet.
  constexpr int64_t kMostChannels = 16, kMostTerms = 1024, kSparsest = 4;
  const Correlation& c = gradient.windows();
  if (!gradient.is_filter_gradient() || c.groups > 1 || c.channels > kMostChannels || c.terms() > kMostTerms)
    return std::nullopt;
  const ConvShape& shape = s.problem.conv;
  for (int i = 0; i < kAxes; ++i) {
    if (shape.dilation[i] > kSparsest || shape.stride[i] > kSparsest * shape.filter[i]) return std::nullopt;
  }
  const MicrokernelSet& set = outer_products_of(s);
  const int64_t vectors = ceil_div(c.features, set.lanes);
  std::vector<int64_t> widths;
  for (int64_t width = 1; width <= std::min<int64_t>(kMaxWidth, vectors); ++width) widths.push_back(width);
  std::vector<Knob> knobs{{"width", widths},
                          {"depth", up_to(c.pixels(), {64, 128, 256, 512})},
                          {"tasks", {1, 4}},
                          {"threads", thread_counts(s.machine, double(c.pixels()) * double(c.terms() * vectors) / 2)}};
  MicrokernelKnobs::append_to(knobs, has_generator(s.machine.isa));
  return KnobSpace(std::move(knobs));
}

std::optional<double> stem_cost(const Setting& s, const Correlation& gradient, const Config& config, bool /*cold*/) {
  // To set up a block, for a row tile to start on a panel and to leave it, and to add to one vector of partial sums.
  constexpr double kPerBlock = 150, kPerTile = 60, kPerSum = 2;
  // Cores that are shared or wait for memory do not keep the same pace, so the others wait for part of the last task.
  constexpr double kUnequalPace = 0.15;
  const Correlation& c = *gradient.forward;
  const StemBlocking b(s, c, config);
  const int64_t word = word_bytes(s.arithmetic);
  const auto pixels = double(c.pixels()), blocks = double(b.blocks.count()), row_tiles = double(b.row_tiles);
  const auto dy_pixel = double(c.features * word), sums_bytes = double(c.terms() * b.sums_pitch);
  double work =
      pixels * matrix_step_cycles(s.machine, b.set, c.terms(), c.features, b.width, ceil_div(c.terms(), b.row_tiles));
  work += blocks * (kPerBlock + row_tiles * double(b.panels) * kPerTile + double(b.blocks.copy_bytes()) * kCopy +
                    sums_bytes / double(b.set.lanes * word) * kPerSum);
  // The block of dy that every row tile reads shares the cache with the next one, which is being prefetched.
  work += pixels * dy_pixel * (kFromL3 + (row_tiles - 1) * reread(s.machine, 2 * pixels / blocks * dy_pixel));
  // A panel of a block that has left the first-level cache comes a few bytes from each pixel, which is not prefetched.
  constexpr double kScatteredWord = 0.3;
  if (b.panels > 1 && pixels / blocks * dy_pixel > double(s.machine.l1))
    work += pixels * row_tiles * double(b.panels) * kScatteredWord;
  if (c.features % b.set.lanes != 0) work += pixels * double(c.features % b.nr * word) * kCopy;
  work += double(b.tasks) * sums_bytes * kCopy;
  // One thread adds the last pairs of sums, which come from other cores, and transposes the total.
  const double ending = sums_bytes * kCopy * (2 + std::log2(double(b.threads)));
  const double longest_task = work / blocks * double(ceil_div(b.blocks.count(), b.tasks));
  return parallel_cycles(work, b.tasks, b.threads) + ending +
         (b.threads > 1 ? longest_task * (1 + kUnequalPace) - work / double(b.tasks) : 0);
}

std::string stem_format(const Setting& /*s*/, const Correlation& /*c*/, const Config& /*config*/) { return "given"; }

void describe_stem(const Setting& s, const Correlation& gradient, const Config& config, Description& description) {
  const StemBlocking b(s, *gradient.forward, config);
  description.insert(description.end(), {b.width, b.row_tiles, b.blocks.pixels(), b.tasks, b.threads});
  b.microkernel.describe(description);
}

}  // namespace

Algorithm stem_algorithm() {
  return {.info = {"stem", "a filter gradient with vectors across output channels, for few input channels", "1"},
          .space = stem_space,
          .cost = stem_cost,
          .build = make_stem_pass,
          .format = stem_format,
          .describe = describe_stem};
}

}  // namespace hone::impl::cpu
