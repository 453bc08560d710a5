#include "backends/cpu/engines/dense/dense_cost.h"

#include <algorithm>

#include "backends/cpu/engines/cost.h"
#include "backends/cpu/pack/indirection.h"
#include "backends/cpu/pack/padded_lines.h"

namespace hone::impl::cpu {
namespace {

// The values come from the fit that cost.h describes. First, overheads in cycles.
constexpr double kPerPanel = 14;       // For a row tile to start on a panel and to leave it.
constexpr double kPerSegment = 12;     // To load a segment's addresses, and to enter and leave its loop.
constexpr double kPerRowTile = 110;    // For a row tile to start on a sweep.
constexpr double kPerOuterSum = 4;     // To clear and finish one vector of sums, in an outer product...
constexpr double kPerDotSum = 3;       // ...and in a dot product.
constexpr double kMatrixSegment = 3;   // To describe a row tile, or one of its segments, for a plain matrix...
constexpr double kWindowSegment = 20;  // ...and for a convolution's windows.
constexpr double kStridedWord = 0.9;   // For each word of a row tile, if the words of A's rows are not adjacent.
constexpr double kShortRunOfD = 20;    // To start writing part of a row of D that is not in L2.
constexpr double kShortRunOfA = 30;    // To read one group's channels of a pixel that is not in L2.

// The overheads of pairing, in cycles.
constexpr double kBalanceSegment = 4;          // For each further segment of a row of A.
constexpr double kBalanceTransposed = 18;      // In place of kBalanceVector, if A is transposed first.
constexpr double kBalanceRowOfB = 40;          // To find the scale of one row of a block of B.
constexpr double kBalanceVectorOfB = 10;       // For each vector of that row.
constexpr double kShareOfSumsToUnpair = 0.35;  // Correcting and rescaling a sum, relative to kPerOuterSum.

// Weights on cost.h's price of a byte, by how much of each kind of transfer the multiply-adds fail to hide.
constexpr double kSweepOfB = 0.75;   // Each row tile after the first reads the sweep's panels again.
constexpr double kBlockOfB = 0.5;    // Each block of rows reads B, which is prefetched.
constexpr double kBlockOfA = 1.5;    // Each sweep after the first reads the block of A again.
constexpr double kFirstOfA = 1.2;    // Each block of columns reads A.
constexpr double kPackBlock = 0.75;  // A task packs a block of B into its own cache.
constexpr double kPackWhole = 4;     // All of B is packed in a pass of its own, and leaves the cache again.
constexpr double kFirstSweep = 1;    // Nothing prefetches a thread's first sweep of a cold B.

// A panel that is read in place goes down the rows of B, and hardware prefetchers follow only so many rows. With more,
// a word of a panel costs a cycle on its first reading, and this much for each row tile.
constexpr double kPrefetchedRows = 32, kUnprefetchedWord = 0.3;
constexpr double kSplitLoad = 0.5;
// A sum longer than this hides the wait for D in proportion to its length.
constexpr double kDepthThatHidesD = 128;

// With few rows, only the later row tiles hide the wait for B. Rows of it that are short and close together are one
// stream. Of distant ones the hardware prefetches only a few at a time, and takes a while to start on each.
double waits_for_b(const Setting& s, const Correlation& c, const Blocking& blocking) {
  constexpr double kStart = 80, kUnprefetchedPanel = 20;  // In cycles, beyond L2.
  const int64_t word = word_bytes(s.arithmetic), pitch = c.b_channel * word;
  if (s.problem.const_b || blocking.rows > kFewRows || c.b_feature != 1) return 0;
  if (pitch < kPage && pitch * blocking.kc <= s.machine.l2 / 2) return 0;
  const double unprefetched = std::max(0.0, 1 - double(kStreamedRowsOfB) / double(blocking.kc));
  const double each_row =
      kStart * double(blocking.column_blocks) + unprefetched * kUnprefetchedPanel * double(blocking.panels);
  const double own_rows = double(blocking.groups * blocking.depth) / double(blocking.threads);
  return own_rows * each_row * reread(s.machine, own_rows * double(blocking.columns * word)) / kFromL3 /
         double(blocking.row_tiles);
}

// Only the first block of rows streams B. If it is so short that it needs nearly all of the memory's rate, its
// prefetches come late, while the memory idles during the other blocks. The arguments are those of with_stream().
double crowding(double cycles, double bytes, int64_t threads, int64_t parts, int64_t uses) {
  parts = std::min(parts, threads);
  const double stream = stream_cycles(bytes, parts), share = std::min(1.0, double(threads) / double(parts * uses));
  const double load = std::min(1.0, stream / (cycles * share));
  return std::min(stream, cycles * share) * load * load * (1 - share);
}

}  // namespace

double dense_cycles(const Setting& s, const Correlation& c, MicrokernelKind kind, const Config& config,
                    bool cold_constants) {
  const bool dot = kind == MicrokernelKind::dot_product;
  const MicrokernelSet& set = microkernel_set(kind, s.arithmetic, s.machine.isa);
  const Blocking blocking(c, s.arithmetic, set, config);
  const auto word = double(word_bytes(s.arithmetic)), lanes = double(set.lanes);
  const auto rows = double(blocking.rows), columns = double(blocking.columns), depth = double(blocking.depth);
  const auto row_tiles = double(blocking.row_tiles), panels = double(blocking.panels), kc = double(blocking.kc);
  const auto row_blocks = double(blocking.row_blocks), column_blocks = double(blocking.column_blocks),
             passes = double(blocking.depth_blocks);
  const double mr = rows / row_tiles, mc = rows / row_blocks, panel_bytes = columns / panels * word;
  const double block_panels = panels / column_blocks, sweep = std::min(double(blocking.sweep), block_panels),
               sweeps = panels / sweep;
  const bool lines = blocking.pad_lines, strided_b = blocking.b_source == BSource::direct && !dot;
  const double taps_taken = lines ? 1 : share_of_taps(c);
  const double segments =
      lines ? passes : std::max(passes, taps_taken * depth / double(segment_words(c, s.arithmetic)));

  // The instructions of one group: multiply-adds, the loops round them, and describing or packing A.
  const double steps = taps_taken * (dot ? depth / lanes + segments : depth);
  double work = steps * product_cost(s.arithmetic) *
                matrix_step_cycles(s.machine, set, blocking.rows, blocking.columns, blocking.width,
                                   ceil_div(blocking.rows, blocking.row_tiles));
  const double sums = mr * double(blocking.width) * (dot ? kPerDotSum : kPerOuterSum) * s.machine.vector_cycles;
  work += row_tiles * (panels * (passes * (kPerPanel + sums) + segments * kPerSegment) + sweeps * passes * kPerRowTile);
  const double builds = column_blocks / (blocking.groups_inner && !lines && passes == 1 ? double(blocking.groups) : 1);
  work += row_tiles * builds * (passes + segments) * (c.flat() ? kMatrixSegment : kWindowSegment);
  if (lines) work += rows * passes * column_blocks * PaddedLines::cycles_per_pixel(c, s.arithmetic);

  // The room in the cache that a sweep of B, a row tile of A and a block of A take.
  double sweep_bytes = kc * sweep * panel_bytes, tile_bytes = kc * mr * word;
  double block_bytes = mc * word * std::min(kc, double(c.channels) * 2);  // Neighbouring windows overlap.
  if (strided_b) sweep_bytes = strided_footprint(kc, sweep * panel_bytes, c.b_channel * int64_t(word));
  if (set.paired) {
    const double each_row = kBalanceRow + kc / lanes * (c.a_channel != 1 ? kBalanceTransposed : kBalanceVector);
    work += (rows * each_row * passes + rows * (segments - passes) * kBalanceSegment) * column_blocks +
            row_tiles * panels * passes * sums * kShareOfSumsToUnpair;
    block_bytes = mc * word * kc;
    const double balancings = s.problem.const_b ? 0 : blocking.b_source == BSource::block ? row_blocks : 1;
    work += balancings * depth * (columns / lanes * kBalanceVectorOfB + column_blocks * kBalanceRowOfB);
  } else if (c.a_channel != 1 && !blocking.pack_a) {
    tile_bytes = strided_footprint(kc, mr * word, c.a_channel * int64_t(word));
    block_bytes = strided_footprint(kc, mc * word, c.a_channel * int64_t(word));
    work += row_tiles * panels * depth * kStridedWord;
  }

  // Transfers between the caches.
  const double b_bytes = depth * columns * word, a_bytes = rows * depth * word;
  const double partial_bytes = passes > 1 ? mc * block_panels * panel_bytes : 0;
  work += kSweepOfB * b_bytes * (row_tiles - row_blocks) * reread(s.machine, sweep_bytes + tile_bytes);
  work += kBlockOfB * b_bytes * row_blocks * reread(s.machine, b_bytes / (blocking.columns_outer ? column_blocks : 1));
  work += kBlockOfA * a_bytes * (sweeps - column_blocks) * reread(s.machine, block_bytes + 2 * sweep_bytes);
  work += kFirstOfA * a_bytes / double(c.taps()) * column_blocks *
          (blocking.pack_a ? kCopy * 2 : reread(s.machine, blocking.columns_outer ? a_bytes : block_bytes));
  // Groups that follow each other find their pixels in the cache only if a block of whole pixels fits there.
  if (blocking.groups > 1 && c.a_group == c.channels && c.taps() > 1) {
    const double pixels = double(c.inputs()) / (blocking.groups_inner ? row_blocks : 1);
    work += double(c.inputs()) * kShortRunOfA * reread(s.machine, pixels * double(c.axes[kX].a_pitch) * word) / kFromL3;
  }
  // Between two passes the partial sums are written and read.
  work += rows * columns * word * (passes - 1) * 2 * reread(s.machine, partial_bytes + block_bytes);
  work += rows * sweeps * kShortRunOfD * reread(s.machine, rows * columns * word) / kFromL3 /
          std::max(1.0, depth / kDepthThatHidesD);
  if (blocking.b_source == BSource::block) work += b_bytes * row_blocks * kCopy * kPackBlock;
  // A vector that spans two cache lines takes two turns of the load unit, and brings a line more into L1.
  if (strided_b && c.b_channel % set.lanes != 0) work += row_tiles * depth * columns * word / kCacheLine * kSplitLoad;
  if (strided_b && sweep_bytes > double(s.machine.l1) && kc > kPrefetchedRows)
    work += depth * panels * (row_blocks + kUnprefetchedWord * row_tiles);

  // All groups on all threads, with the passes that add up the splits and that pack B.
  const auto groups = double(blocking.groups);
  const int64_t threads = blocking.threads;
  double cycles = parallel_cycles(work * groups, blocking.tasks(), threads) + waits_for_b(s, c, blocking);
  if (blocking.splits > 1)
    cycles += parallel_cycles(groups * rows * columns * word * double(blocking.splits) * kCopy, threads, threads);
  if (blocking.b_source == BSource::whole && !s.problem.const_b)
    cycles += parallel_cycles(groups * b_bytes * kCopy * kPackWhole, threads, threads);
  if (!cold_constants) return cycles;
  const int64_t parts_of_b = blocking.groups * blocking.splits * (blocking.columns_outer ? blocking.column_blocks : 1);
  return with_stream(cycles, groups * b_bytes, threads, parts_of_b, blocking.row_blocks) +
         crowding(cycles, groups * b_bytes, threads, parts_of_b, blocking.row_blocks) +
         sweep_bytes * kFromMemory * kFirstSweep;
}

}  // namespace hone::impl::cpu
