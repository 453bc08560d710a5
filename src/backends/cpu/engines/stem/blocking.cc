#include "backends/cpu/engines/stem/blocking.h"

#include <algorithm>

#include "backends/cpu/engines/cost.h"

namespace hone::impl::cpu {

StemBlocking::StemBlocking(const Setting& setting, const Correlation& forward, const Config& config)
    : set(outer_products_of(setting)),
      microkernel(config, kStemMicrokernel),
      blocks(forward, word_bytes(setting.arithmetic), config[kStemDepth]),
      width(config[kStemWidth]),
      nr(width * set.lanes),
      panels(ceil_div(forward.features, nr)),
      sums_pitch(round_up(forward.features, set.lanes) * word_bytes(setting.arithmetic)),
      threads(config[kStemThreads]) {
  // Eight rows have registers for their pointers. A ninth costs one more load, and evenly divides a 3 x 3 filter.
  constexpr int64_t kMostRows = 9;
  row_tiles = ceil_div(forward.terms(), std::min({kMostRows, microkernel.height, set.max_mr(width)}));
  // Work is cancelled between tasks, so a large problem gets more of them than its knobs ask for.
  constexpr double kMostMultiplyAdds = 1e9;
  const double work = double(forward.pixels()) * double(forward.terms() * forward.features);
  tasks = std::max(config[kStemTasks] * threads, round_up(int64_t(work / kMostMultiplyAdds), threads));
  tasks = std::min(tasks, blocks.count());
}

}  // namespace hone::impl::cpu
