// How the knobs of the engine `depthwise` cut a correlation into tiles, strips, bands and tasks.
#pragma once

#include <cstdint>
#include <optional>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

// The knobs, by their place in a Config. Tags name them as follows.
//   groups      The most groups in a task.
//   tasks       The tasks for each thread.
//   rows        The rows of a band. A strip is taken down all of them before the next strip begins.
//   prefetch    Whether inputs and outputs are prefetched.
//   copy        Whether a group's window is copied before its passes, for pixels that lie a large power of two apart.
//   threads     The most threads that take tasks.
//   width       The least vectors in a tile. A wider tile has a shorter strip.
//   ahead       Whether it is the next `row` or the next `strip` that is prefetched.
// The last three are for filter gradients.
//   together    Whether one row is summed at a time or two, which share lines of the input. With `prefetch` or `copy`,
//               it is always one.
//   lookahead   Whether the next cache line of channels is prefetched while the end of the present one is summed. A
//               tile is then a whole line wide. It needs groups with as many inputs as outputs.
//   pixels      The longest strip. A short one stays in L1 even if pixels lie a large power of two apart.
enum DepthwiseKnob {
  kBlockGroups,
  kTasksEach,
  kBandRows,
  kPrefetch,
  kCopyWindows,
  kDepthwiseThreads,
  kTileVectors,
  kAhead,
  kRowsTogether,
  kLookahead,
  kStripPixels
};

// Code grows with the taps along x, and so does the number of strips that meet an edge, each of which has its own. The
// stride has the same limit.
constexpr int64_t kMostGeneratedTaps = 48;

constexpr int64_t kWidestTile = 4;  // In vectors.

// Only the size of its code limits the strip of a generated filter gradient. At this length, storing its sums takes
// little of the time.
constexpr int64_t kLongestGradientStrip = 32;

// The phases of a data gradient run as one pass. This is their number, and 1 for the other directions.
double phases_together(const Problem& problem);

// What is prefetched: the same strip in the next row, or the next strip in the same row.
enum class Ahead { row, strip };

// The outputs of an axis in pieces. With dilation, it is the outputs one dilation apart that share their inputs, so a
// piece is made of those, and neighbouring pieces interleave.
struct Pieces {
  Pieces() = default;
  // With `evenly`, the pieces are as short as they can be without becoming more.
  Pieces(const Axis& axis, int64_t longest, bool evenly);

  int64_t first(int64_t piece) const {
    return spacing == 1 ? piece * length : piece / spacing * spacing * length + piece % spacing;
  }
  int64_t size(int64_t piece) const {
    return std::min(length, spacing == 1 ? outputs - first(piece) : ceil_div(outputs - first(piece), spacing));
  }

  int64_t outputs = 1, spacing = 1, length = 1, count = 1;
};

int64_t depthwise_lanes(const Setting& setting);
// The groups that share a vector; 0 if not even one fits.
int64_t groups_per_vector(const Setting& setting, const Correlation& correlation);
// Whether the kernels are generated. The system may yet refuse that.
bool generates_strips(const Setting& setting, const Correlation& correlation);

// A task takes a block of vectors through a run of columns. A column is one strip in each row of a band, and is walked
// downwards, so that most lines of a window are still in the first-level cache from the row before.
struct StripBlocking {
  StripBlocking(const Setting& setting, const Correlation& given, const Config& config, bool generated);

  int64_t tasks() const { return vector_blocks * column_blocks; }
  // A block is whole tiles of any width, so that the phases of a data gradient agree on it.
  Range vectors_of(int64_t block) const {
    const Range units = share_of(ceil_div(vectors, kWidestTile), vector_blocks, block);
    return {units.begin * kWidestTile, std::min(units.end * kWidestTile, vectors)};
  }

  int64_t lanes, vector_groups, vectors;
  int64_t width = 1;          // Vectors in a tile.
  int64_t spare = 3;          // Registers that a forward tile leaves for weights.
  Pieces strips;              // Along x.
  Pieces bands;               // Along y.
  int64_t rows_together = 1;  // The most that one call of a kernel takes.
  int64_t columns;            // In all images.
  int64_t vector_blocks, column_blocks;
  std::optional<Ahead> prefetch;
  bool copies, looks_ahead = false;
};

}  // namespace hone::impl::cpu
