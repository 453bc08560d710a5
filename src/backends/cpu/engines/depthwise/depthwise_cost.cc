#include "backends/cpu/engines/depthwise/depthwise_cost.h"

#include <cmath>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/engines/depthwise/blocking.h"
#include "backends/cpu/microkernels/strips.h"

namespace hone::impl::cpu {
namespace {

class StripCost {
 public:
  StripCost(const Setting& setting, const Correlation& given, const Config& config)
      : machine_(setting.machine),
        c_(given.windows()),
        x_(c_.axes[kX]),
        gradient_(given.is_filter_gradient()),
        generated_(generates_strips(setting, c_)),
        b_(setting, given, config, generated_),
        threads_(config[kDepthwiseThreads]),
        a_bytes_(bytes_of(setting.problem.type_a, 1)),
        d_bytes_(gradient_ ? kFloat : bytes_of(stored_as(setting.problem.type_d), 1)),
        packs_(!setting.problem.const_b),
        phases_(phases_together(setting.problem)),
        pixels_(generated_ || gradient_ ? double(x_.out) / double(b_.strips.count) : kPortablePixels),
        reach_((pixels_ - 1) * double(std::min(x_.stride, x_.taps)) + double(x_.taps)),
        lines_(double(c_.taps()) / double(x_.taps)),
        weights_(double(b_.vectors * c_.terms() * b_.lanes) * kFloat) {}

  double cycles(bool cold) const {
    // Starting a call takes some arguments, a frame and the filling of the pipelines.
    constexpr double kCall = 50;
    const double strips = double(c_.pixels()) / double(x_.out) * double(b_.strips.count);
    const auto calls = double(b_.vector_blocks + (c_.groups % (b_.width * b_.vector_groups) != 0 ? 1 : 0));
    double work =
        strips * (double(b_.vectors) / double(b_.width) * (tile() + conflicts()) + calls * kCall + rereading());
    work = with_transfers(work, cold) + split_pixels();
    if (packs_) work += weights_ / kFloat;  // Packing and unpacking move one weight at a time.
    // Each task starts with nothing fetched ahead.
    constexpr double kColdStart = 1000;
    work = (work + kColdStart * double(b_.tasks())) * phases_;
    double cycles = parallel_cycles(work, b_.tasks(), threads_) + waiting() * work / double(b_.tasks());
    if (gradient_ && b_.column_blocks > 1) {
      // The partial sums are cleared and added, and the last of them come from other threads.
      cycles += weights_ * double(b_.column_blocks) * 2 * kCopy / double(threads_) + (threads_ > 1 ? kHandOff : 0);
    }
    cycles /= phases_;
    return cold ? with_stream(cycles, weights_, threads_, threads_, 1) : cycles;
  }

 private:
  double a_tile_bytes() const { return double(b_.width * b_.vector_groups * c_.channels * a_bytes_); }
  double d_tile_bytes() const { return double(b_.width * b_.vector_groups * c_.features * d_bytes_); }
  double new_lines() const { return double(std::min(c_.axes[kY].stride, c_.axes[kY].taps)); }

  // Bound by the two multiply-add units, by the latency of one sum, or by issuing. A core that shares its front end
  // with another thread sustains about three instructions a cycle.
  double tile() const {
    constexpr double kIssueRate = 3, kLatency = 4, kLineLoop = 7, kTileLoop = 20, kFinish = 4;
    const auto width = double(b_.width), taps = double(x_.taps), passes = double(c_.channels);
    const double steps = lines_ * passes * share_of_taps(c_), outputs = pixels_ * width;
    const double windows = std::ceil(taps / double(gradient_ ? machine_.registers() / 2 - 1 : b_.spare));
    const double inputs = width * std::min(pixels_ * taps, reach_ + (windows - 1) * (pixels_ - 1));
    const double converts = a_bytes_ < kFloat ? 1 : 0, shuffles = c_.channels != c_.features ? 1 : 0;
    double arithmetic = steps * (outputs * taps + inputs * ((b_.copies ? 0 : converts) + shuffles));
    if (c_.channels == c_.features) arithmetic += outputs * (passes - 1);
    double others = steps * (inputs + width * taps * (gradient_ ? 2 : 1) + kLineLoop) + outputs * kFinish + kTileLoop;
    if (b_.copies) others += lines_ * width * reach_ * (3 + converts);  // A store counts twice.
    if (b_.prefetch)
      others += pixels_ * (new_lines() * double(x_.stride) * a_tile_bytes() + d_tile_bytes()) / kCacheLine;
    const double chain = gradient_ ? 0 : steps * taps * kLatency;
    return std::max({machine_.vector_cycles * arithmetic / 2, chain, (arithmetic + others) / kIssueRate});
  }

  // If a window does not stay in the first-level cache, its lines are fetched again for each pass, and for each tile
  // that shares them.
  double conflicts() const {
    constexpr double kRefetch = 2;
    const double window = lines_ * reach_;
    const double footprint = strided_footprint(window, a_tile_bytes(), b_.strips.spacing * x_.a_pitch * a_bytes_);
    const double lost = std::clamp(footprint / double(machine_.l1) * 2 - 1.5, 0.0, 1.0);
    const double cache_lines = a_tile_bytes() / kCacheLine, fetches = b_.copies ? 1 : double(c_.channels);
    return lost * window * (fetches * std::ceil(cache_lines) - cache_lines) * kRefetch;
  }

  // For each strip: the weights, and the lines of its window that the row above has read too. Unlike a dense kernel,
  // this one has too few multiply-adds for each byte to hide much of that.
  double rereading() const {
    constexpr double kExposed = 2;
    const auto blocks = double(b_.vector_blocks), a_pixel = double(c_.groups * c_.channels * a_bytes_);
    const auto d_pixel = double(c_.groups * c_.features * d_bytes_), rows = double(b_.bands.length);
    const double column = (weights_ + lines_ * reach_ * a_pixel + pixels_ * d_pixel) / blocks;
    const double band = column * double(b_.strips.count) * (1 + (rows - 1) * new_lines() / lines_);
    const double shared = (lines_ - new_lines()) * reach_ * a_pixel;
    return kExposed * ((weights_ + shared * (rows - 1) / rows) * reread(machine_, column) +
                       shared / rows * reread(machine_, band));
  }

  // The processor's prefetchers run on beyond a block's channels. That wastes transfers, and takes outputs away from
  // another thread that is writing them.
  double split_pixels() const {
    constexpr double kOverrun = 512, kBetweenCores = 1.0 / 2;
    if (b_.vector_blocks == 1) return 0;
    const auto blocks = double(b_.vector_blocks);
    const double overrun = std::min(kOverrun, double(c_.groups * c_.features * d_bytes_) / blocks);
    const double writers = gradient_ ? 0 : std::min(blocks, double(ceil_div(threads_, b_.column_blocks)));
    return overrun * (double(c_.inputs() + c_.pixels()) * blocks * kFromL3 +
                      (writers > 1 ? double(c_.pixels()) * writers * kBetweenCores : 0));
  }

  // The activations come from main memory where the layer runs among others, or where they are large. Prefetching hides
  // the whole transfer. Without it, the core stalls for a part.
  double with_transfers(double work, bool cold) const {
    constexpr double kLastLevelCache = 16e6, kStalledShare = 0.3;
    const double bytes = double(c_.groups) * (double(c_.inputs() * c_.channels * a_bytes_) / phases_ +
                                              double(c_.pixels() * c_.features * d_bytes_));
    // Looking ahead reaches far enough for the last-level cache, but not for main memory.
    constexpr double kWithLookahead = 0.85;
    if (!cold && bytes * phases_ < kLastLevelCache) return b_.looks_ahead ? work * kWithLookahead : work;
    // Walking down a band leaves each line of memory after one strip, which the processor's prefetchers cannot follow.
    constexpr double kBrokenStreams = 1.1;
    const double transfer = bytes * kFromMemory * (b_.bands.length > 1 && b_.strips.count > 1 ? kBrokenStreams : 1);
    // What is left of the arithmetic beside a long transfer still tells one tile from another.
    return std::max(work, transfer) + (b_.prefetch ? kStalledShare / 3 : kStalledShare) * std::min(work, transfer);
  }

  // How long the other threads wait for the last, as a share of an average task: for what the largest has more, and
  // because cores that are bound by memory, or shared, do not keep the same pace.
  double waiting() const {
    constexpr double kUnequalPace = 0.15;
    if (threads_ == 1) return 0;
    const auto excess = [](int64_t largest, int64_t parts, int64_t all) {
      return double(largest * parts) / double(all);
    };
    const int64_t columns = ceil_div(b_.columns, b_.column_blocks);
    // A task of less than an image may have only full bands.
    const double full_bands =
        columns < b_.bands.count * b_.strips.count ? excess(b_.bands.length, b_.bands.count, c_.axes[kY].out) : 1;
    return excess(b_.vectors_of(0).size(), b_.vector_blocks, b_.vectors) *
               excess(columns, b_.column_blocks, b_.columns) * full_bands -
           1 + kUnequalPace;
  }

  const Machine& machine_;
  const Correlation& c_;
  const Axis& x_;
  const bool gradient_, generated_;
  const StripBlocking b_;
  const int64_t threads_, a_bytes_, d_bytes_;
  const bool packs_;
  const double phases_;
  const double pixels_, reach_, lines_;  // Of an average strip: its outputs, and the inputs and lines of its window.
  const double weights_;                 // In bytes.
};

}  // namespace

double depthwise_work(const Setting& setting, const Correlation& given) {
  constexpr double kEachTerm = 0.6, kEachOutput = 3;
  const Correlation& c = given.windows();
  return double(ceil_div(c.groups, groups_per_vector(setting, c))) * double(c.pixels()) *
         (share_of_taps(c) * double(c.terms()) * kEachTerm * setting.machine.vector_cycles + kEachOutput) *
         phases_together(setting.problem);
}

std::optional<double> depthwise_cost(const Setting& setting, const Correlation& given, const Config& config,
                                     bool cold) {
  return StripCost(setting, given, config).cycles(cold);
}

}  // namespace hone::impl::cpu
