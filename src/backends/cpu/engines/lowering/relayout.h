// A copy of a tensor into another layout and another real type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "backends/cpu/machine/team.h"
#include "backends/cpu/microkernels/movers.h"
#include "ops/tensors.h"

namespace hone::impl::cpu {

// One dimension of two tensors. Strides are in elements.
struct PairedDim {
  int64_t extent = 1, from = 1, to = 1;
};

// The dimensions of two tensors of one shape, in any layouts.
std::vector<PairedDim> pair_dims(const Tensor& from, const Tensor& to);

class Relayout {
 public:
  // Each element becomes itself less `zero`, rounded once.
  Relayout(std::vector<PairedDim> dims, Type from, Type to, double zero, Isa isa);

  void run(const std::byte* from, std::byte* to, const Team& team) const;
  // The work, in cycles.
  double cost() const;

 private:
  void move_block(const std::byte* from, int64_t from_at, std::byte* to, int64_t to_at, int64_t rows,
                  int64_t columns) const;
  void fetch(const std::byte* from, int64_t at, int64_t rows, int64_t columns, Type type, std::byte* to,
             int64_t pitch) const;
  void put(const std::byte* from, int64_t pitch, Type type, int64_t rows, int64_t columns, std::byte* to,
           int64_t at) const;

  const Movers* movers_;
  Type from_, to_, middle_;
  double zero_;
  // The copy goes in blocks of two dimensions. Columns are adjacent in the source; if `transposes_`, rows are adjacent
  // in the target, and otherwise columns are.
  PairedDim rows_, columns_;
  bool transposes_;
  int64_t block_rows_, block_columns_;
  std::vector<PairedDim> outer_;  // Innermost first.
};

}  // namespace hone::impl::cpu
