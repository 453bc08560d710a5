// How the engine `grouped` divides a product.
#pragma once

#include <algorithm>

#include "backends/cpu/microkernels/grouped.h"
#include "base/integers.h"
#include "engine/knobs.h"
#include "ops/matmul/groups.h"

namespace hone::impl::cpu {

// The knobs, by their place in a Config. `math` says whether A is rounded to 8 bits, and `mr` is the rows of a register
// tile. `rows` and `panels` are the size of a task.
enum GroupedKnob { kRoundsA, kGroupedMr, kGroupedRows, kGroupedPanels, kGroupedThreads };

// The micro-kernels for this problem, by their rows less 1.
inline const auto& grouped_tiles(const Problem& problem, const Machine& machine, bool rounds_a) {
  const GroupedKernels& all = grouped_kernels(machine.isa);
  return (!rounds_a           ? all.exact
          : machine.byte_dots ? all.with_byte_dots
                              : all.without_byte_dots)[bits(problem.type_b) / 8];
}

// A task is a band of rows times a run of panels. The rows of the whole batch are dealt evenly to tiles.
struct GroupedBlocking {
  GroupedBlocking(const Problem& problem, const Machine& machine, const Config& config)
      : rounds_a(config[kRoundsA] != 0),
        rows(problem.gemm.batch * problem.gemm.m),
        tiles(ceil_div(rows, config[kGroupedMr])),
        bands(ceil_div(rows, std::max(config[kGroupedRows], config[kGroupedMr]))),
        width(kPanelVectors * grouped_kernels(machine.isa).lanes),
        panels(ceil_div(problem.gemm.n, width)),
        runs(ceil_div(panels, config[kGroupedPanels])),
        block_terms(rounds_a ? int8_block_of(problem.gemm) : 16),
        blocks(ceil_div(problem.gemm.k, block_terms)),
        block_bytes(rounds_a ? sizeof(Int8Block) : sizeof(FloatBlock)),
        panel_bytes(bytes_of(problem.type_b, round_up(problem.gemm.k, 32) * width)),
        threads(std::clamp<int64_t>(bands * runs, 1, config[kGroupedThreads])) {}

  Range rows_of(int64_t tile) const { return share_of(rows, tiles, tile); }

  bool rounds_a;
  int64_t rows, tiles, bands, width, panels, runs, block_terms, blocks, block_bytes, panel_bytes, threads;
};

}  // namespace hone::impl::cpu
