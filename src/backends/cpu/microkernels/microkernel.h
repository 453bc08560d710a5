// The contract of the micro-kernels, on which every dense engine and Winograd's products are built.
//
// A micro-kernel holds a register tile of mr x nr sums. One call multiplies a block of A by some panels of B:
//
//   for each run of row tiles, and each row tile in it     mr rows of A
//     for each panel of B                                  nr columns
//       sums = 0
//       for each segment, and each word in it              kc words in all
//         sums += A[rows, word] * B[word, columns]
//       add the partial sums if asked to, and then store or finish the sums
//
// Units. The sum is counted in words (see arithmetic.h). Strides of A, B and the partial sums are in bytes. Offsets and
// strides of D are in elements.
//
// Description. All that stays the same from call to call is data: the width, the strides, the last columns, prefetching
// and the epilogue. With AVX2 or AVX-512 an outer product is generated for its description. Otherwise portable kernels,
// which read the description as they go, serve it. nr is width * MicrokernelSet::unit.
//
// A. The sum is divided into segments, each with a base address. In row r of row tile t of a run, word w of a segment
// is at the address
//
//   segment.a + r * a_row_stride + t * run.a_tile_stride + a_offset + w * a_word_stride
//
// A matrix has one segment. A convolution has one for each filter tap, or line of taps, and so needs no im2col buffer.
// Segments are in rising order and do not overlap. Words that no segment covers count as zero, and B is not read for
// them; a run may have no segment at all. A need only be aligned to its elements.
//
// Indirection. The rows of a row tile are not evenly spaced if it continues on the next line of an image, or if some of
// its windows reach into the padding. Such a tile is a run by itself. Its segments have `indirection[r]` in place of
// `segment.a + r * a_row_stride`, and the pointer of a row in the padding leads to zeros.
//
// B. For row tile t of a run, panel p starts at b + t * b_tile_stride + p * b_panel_stride, and a segment starts at
// word `first` of it.
//
//   outer product   Word w of a panel is nr adjacent columns, at w * b_stride. All nr are read, so a panel that ends
//                   within a vector must be padded.
//   dot product     Column j of a panel is contiguous along the sum, at j * b_stride. Only the words of the segments
//                   are read. A's words must be adjacent too.
//   paired          As the outer product, with operands that are packed and balanced as paired.h describes.
//
// Edges. The caller handles those of the block, by calling a micro-kernel with a smaller mr or width: every row tile
// has exactly mr rows, and every panel has `width` units. The micro-kernel handles a last unit that is incomplete.
//
// Results. With an `output`, the sums go through its epilogue, and exactly `columns` columns of each row are written.
// Column j of row r of row tile t is element `column` + j + run.d_offset + t * d_row_offsets[mr] + d_row_offsets[r] of
// D; with indirection, it is `column` + j + run.d_offsets[r]. C is read only if the epilogue has one, and D never.
// Without an `output`, all nr columns of each panel are stored to `partial`, which is read only if `add_partial` is
// set.
//
// Prefetching is a hint that a micro-kernel may ignore, and its addresses need not be valid. The two cursors are the
// only arguments that a call may change, so that the next call continues where it stopped.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/machine/generated_code.h"
#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "base/integers.h"

namespace hone::impl::cpu {

constexpr int kMaxWidth = 4, kMaxMr = 30;

// Consecutive words of the sum, and where A has them.
struct Segment {
  const std::byte* a;                   // The base: the first word of the run's first row.
  const std::byte* const* indirection;  // Null, or a pointer for each row, in place of the base and the stride.
  int64_t first;                        // The word of the sum at which it starts, counted from MicrokernelArgs::b.
  int64_t length;

  const std::byte* row(int64_t r, int64_t row_stride) const {
    return indirection != nullptr ? indirection[r] : a + r * row_stride;
  }
};

// A run of `count` row tiles that share their segments.
struct RowTiles {
  const Segment* segments;
  int64_t segment_count;
  int64_t mr, count;
  int64_t a_tile_stride;     // It is mr * a_row_stride unless A is packed.
  int64_t first_row;         // Within the block, and so in `partial`.
  int64_t d_offset;          // Of the first row; 0 with indirection.
  const int64_t* d_offsets;  // Null, or with indirection the offset of each row.
};

// A cursor in memory that a later call will need. It moves on by `step` bytes for each word that a row tile sums.
struct Prefetch {
  const std::byte* next = nullptr;
  const std::byte* end = nullptr;  // Prefetching stops after the row tile that reaches it.
  int64_t step = 0;

  // Covers `memory` in the course of `words` words.
  static Prefetch over(std::span<const std::byte> memory, int64_t words) {
    return {memory.data(), memory.data() + memory.size(), ceil_div(std::ssize(memory), words)};
  }
};

// An outer-product micro-kernel broadcasts a word of A over vectors of B's columns. A dot-product one loads vectors
// along the sum, which suits few columns, and a B whose columns are contiguous and used too little to repay packing.
enum class MicrokernelKind { outer_product, dot_product, paired };

// How a generated micro-kernel goes about its sum. No result depends on it.
struct Schedule {
  int64_t unroll = 4;    // Words in one turn of the inner loop: 1, 2, 4 or 8.
  int64_t distance = 0;  // If not 0, the panel that is being read is prefetched this many words ahead.
  // The largest steps of `next_a` and `next_b` that are to be prefetched without gaps; 0 ignores the cursor.
  int64_t next_a_step = 0, next_b_step = 0;
  bool prefetches_d = false;  // Whether a tile's C, or else its D, is prefetched while its sums are computed.
};

struct MicrokernelDescription {
  MicrokernelKind kind;
  Arithmetic arithmetic;
  int64_t width;
  int64_t last_columns;  // Of a panel, which only a call with one panel may leave short of nr.
  int64_t a_row_stride, a_word_stride, b_stride;
  bool indirect = false;                  // Whether any run has indirection.
  bool gathers = false;                   // Whether the calls have `a_word_offsets`.
  std::optional<Epilogue> epilogue = {};  // That of every `output`. Without one, no call has an output.
  // If not 0, every call has an output and no partial sums, and every run one segment, with just the first `whole_sum`
  // words.
  int64_t whole_sum = 0;
  int64_t d_row_stride = 0;      // If not 0, no run has `d_offsets`, and `d_row_offsets` are the multiples of this.
  bool one_panel = false;        // Whether no call has more.
  bool adjacent_panels = false;  // Whether each word of a panel directly follows the same word of the one before.
  Schedule schedule = {};
};

struct MicrokernelArgs {
  int64_t a_offset;  // Lets the groups of a convolution share their segments.
  // Outer product only. If set, there is one segment, and entry w takes the place of w * a_word_stride.
  const int32_t* a_word_offsets;

  const std::byte* b;
  int64_t b_panel_stride;
  int64_t b_tile_stride;  // 0 unless each row tile belongs to another product of a batch.
  int64_t b_marks;  // For byte_pairs: this far from a panel's start is a byte for each word, which is not 0 if it can
                    // saturate.
  int64_t columns;  // Of all panels together.

  std::byte* partial;
  int64_t partial_stride;
  bool add_partial;

  const Output* output;
  const int64_t* d_row_offsets;  // Of each row of a row tile from its first, and then that of the next row tile.
  int64_t column, channel;       // Of the first column, as in Sums.

  Prefetch next_a, next_b;
  // If not 0, each row tile restarts `next_a`, with this step, at the end of the last segment of its own last row.
  int64_t a_stream_step;
};

// What a portable kernel works on: the rows of a row tile from `first` on. Column j of its row r is element
// d_offsets[r] + column + j of D.
struct TileRows {
  const Segment* segments;
  int64_t segment_count;
  int64_t first, a_offset;
  const std::byte* b;
  std::byte* partial;
  const int64_t* d_offsets;
  int64_t column;
};

// Takes a fixed number of rows through all the panels.
using PortableKernel = void (*)(const MicrokernelDescription&, MicrokernelArgs&, const TileRows&);

// The shapes that the micro-kernels of one kind and arithmetic have on one instruction set.
struct MicrokernelSet {
  int64_t lanes = 0;  // Words in a vector.
  int64_t unit = 0;   // Columns for each unit of width: `lanes` for outer products, 1 for dot products.
  bool paired = false;
  std::array<int64_t, kMaxWidth> most_rows{};
  // Indexed by width - 1 and rows - 1. A row tile with more rows than these have is done in parts.
  std::array<std::span<const PortableKernel>, kMaxWidth> portable{};

  // A smaller width has every mr that a larger one has.
  int64_t max_mr(int64_t width) const { return most_rows[width - 1]; }
};

// Dot-product micro-kernels exist for f32 and f64, and paired ones for f32.
const MicrokernelSet& microkernel_set(MicrokernelKind kind, Arithmetic arithmetic, Isa isa);
// The part of microkernel_set() that serves integers and bf16.
const MicrokernelSet& narrow_microkernel_set(Arithmetic arithmetic, Isa isa);

// The micro-kernels of one description, for several values of mr.
class Microkernels {
 public:
  Microkernels(const Machine& machine, const MicrokernelDescription& description, std::span<const int64_t> mr_values);

  // Multiplies a block, with one call for each stretch of runs that have the same mr.
  void multiply(std::span<const RowTiles> runs, MicrokernelArgs& args) const;

  bool is_generated(int64_t mr) const { return generated_[mr] != nullptr; }

 private:
  using Generated = void (*)(const RowTiles* begin, const RowTiles* end, MicrokernelArgs& args);

  void multiply_portably(const RowTiles& run, MicrokernelArgs& args) const;

  MicrokernelDescription description_;
  std::span<const PortableKernel> portable_;
  std::array<Generated, kMaxMr + 1> generated_{};  // By mr.
  // A single row has registers for two panels at once. That hides the latency of its few sums, and reads B in longer
  // runs.
  Generated two_panels_ = nullptr;
  std::vector<GeneratedCode> code_;
};

}  // namespace hone::impl::cpu
