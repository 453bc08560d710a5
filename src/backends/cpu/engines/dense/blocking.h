// How the dense engines divide a correlation into tasks, and a task into calls of a micro-kernel.
//
//   task               an mc x nc block of one group's result, over one split of the sum
//     depth block      kc words of the sum; A's segments are built here, and B is packed if need be
//       sweep          a few panels of B that stay in the cache together
//         micro-kernel multiplies each row tile of the block by those panels
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "backends/cpu/engines/algorithm.h"
#include "backends/cpu/engines/schedule.h"
#include "backends/cpu/pack/packed_b.h"

namespace hone::impl::cpu {

inline constexpr std::array<std::string_view, 3> kBSourceNames{"direct", "block", "whole"};
inline constexpr std::array<std::string_view, 2> kASourceNames{"direct", "copy"};
inline constexpr std::array<std::string_view, 2> kOrderNames{"usual", "swapped"};

// With so few rows, a B that is not constant is hardly reused, and streaming it sets the pace. It streams best a few
// whole rows at a time: as many as L1 has ways, should they all fall into one set.
constexpr int64_t kFewRows = 16, kStreamedRowsOfB = kWaysOfL1;

// The knobs, by their place in a Config. Tags name them as follows, and schedule.h has those that come after them.
//   width           The vectors of columns in a register tile, or its columns for dot products.
//   rows, columns   mc and nc.
//   sweep           The columns of a sweep.
//   depth           kc.
//   split           The tasks among which each sum is divided.
//   a               Whether A is read in place or copied first.
//   b               Whether B is read in place, packed block by block in each task, or packed whole beforehand.
//   threads         The most threads that take tasks.
//   order           Whether threads divide the larger of A and B between them, or with `swapped` the smaller. Beside a
//                   small B, D counts with A.
enum DenseKnob { kWidth, kMc, kNc, kSweep, kKc, kSplit, kASource, kBSource, kThreads, kOrder, kFirstOfMicrokernel };

struct Blocking : BlockingOfB {
  // The sizes in a Config are targets: blocks are evened out, and their number is made a multiple of the threads.
  Blocking(const Correlation& correlation, Arithmetic arithmetic, const MicrokernelSet& set, const Config& config);

  struct Task {
    int64_t group, row_block, column_block, split;
    Range rows, row_tiles, panels, depth_blocks;
  };
  Task task(int64_t index) const;
  int64_t tasks() const { return groups * splits * row_blocks * column_blocks; }

  MicrokernelKnobs microkernel;
  int64_t rows, row_tiles, row_blocks;
  int64_t sweep;  // In panels.
  int64_t splits, threads;
  bool pack_a, pad_lines;  // The two meanings of `a=copy`: for a matrix in column order, and for few channels.
  bool columns_outer;      // Whether threads divide the columns between them, rather than the rows.
  bool groups_inner;       // Whether a block's groups follow each other, as they share the cache lines of A and D.
};

}  // namespace hone::impl::cpu
