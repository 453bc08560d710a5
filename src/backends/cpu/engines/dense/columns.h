// B as the tiles read it: in place, packed by each task for itself, or packed beforehand.
#pragma once

#include <span>

#include "backends/cpu/engines/dense/blocking.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/panels.h"

namespace hone::impl::cpu {

// Packed beforehand, B is [group][depth block][panel][word][column]; for `along` tiles, [group][column][word]. Paired
// tiles have it balanced for each block of columns, and the factors of all those follow it.
class ColumnSource {
 public:
  ColumnSource(const Setting& setting, const Correlation& correlation, TileKind kind, const Blocking& cut);

  int64_t scratch_bytes() const;
  // 0 unless it is packed beforehand.
  int64_t packed_bytes() const;
  void pack(const std::byte* b, std::byte* packed, const Team& team) const;

  // Makes a task's part of a depth block ready. Returns its factors, if the tiles are paired.
  const float* open(const std::byte* b, const Blocking::Task& task, int64_t block, std::byte* scratch) const;
  // Points `tile` at the panels of `columns` in the open block. They all have `width` units.
  void point(Tile& tile, const std::byte* b, const Blocking::Task& task, int64_t block, Range columns, int64_t width,
             std::byte* scratch) const;
  // What is read after the sweep that starts at panel `first`, if that is one piece of memory. `index` is the task's.
  std::span<const std::byte> sweep_after(const std::byte* b, int64_t index, const Blocking::Task& task, int64_t block,
                                         int64_t first) const;

 private:
  void pack_block(const std::byte* b, int64_t group, int64_t block, Range panels, std::byte* to,
                  std::byte* factors) const;
  int64_t stored_depth(int64_t block) const { return cut_.depth_of(block).size() + spare_words_; }
  int64_t panels_offset(int64_t group, int64_t block, int64_t column) const;
  int64_t factors_offset(int64_t group, int64_t block, int64_t column_block) const;
  std::span<const std::byte> sweep_at(const std::byte* b, const Blocking::Task& task, int64_t block,
                                      int64_t first) const;

  const Correlation c_;
  const Blocking cut_;
  const bool along_;
  const Pairing* const pairing_;  // Null unless the tiles are paired.
  const int64_t word_, unit_, padded_columns_, spare_words_, factor_bytes_;
  const PanelPacker packer_;
};

}  // namespace hone::impl::cpu
