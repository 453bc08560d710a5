// B as the micro-kernels read it: in place, packed block by block by each task, or packed whole beforehand.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "backends/cpu/machine/team.h"
#include "backends/cpu/microkernels/paired.h"
#include "backends/cpu/pack/panels.h"

namespace hone::impl::cpu {

enum class BSource { direct, block, whole };

// Whether micro-kernels of this kind can read B where the caller put it.
bool readable_in_place(const Correlation& correlation, Arithmetic arithmetic, MicrokernelKind kind);

// How each group's B is divided into panels and blocks.
struct BlockingOfB {
  Range depth_of(int64_t block) const { return block_of(depth, kc, block); }
  Range columns_of(Range some_panels) const {
    return {some_panels.begin * nr, std::min(columns, some_panels.end * nr)};
  }

  int64_t groups, columns, depth;  // Of the whole; depth is in words.
  int64_t width, nr;               // Of a full panel, in the micro-kernel's units and in columns.
  int64_t panels, column_blocks;
  int64_t kc, depth_blocks;
  BSource b_source;
};

// Packed whole, B is [group][depth block][panel][word][column]; for dot products it is [group][column][word]. For
// paired micro-kernels each block is balanced by itself, and the factors of all blocks follow the panels. For
// byte_pairs, each panel is followed by its marks.
class PackedB {
 public:
  // A kc x nc block of one group.
  struct Block {
    int64_t group, depth_block, column_block;
    Range panels;
  };

  PackedB(const Correlation& correlation, Arithmetic arithmetic, Isa isa, MicrokernelKind kind,
          const BlockingOfB& blocking);

  int64_t scratch_bytes() const;
  // 0 unless B is packed whole.
  int64_t packed_bytes() const;
  void pack(const std::byte* b, std::byte* packed, const Team& team) const;

  // Packs the block if each task packs its own. Returns its factors if the micro-kernels are paired, and else null.
  const float* start_block(const std::byte* b, const Block& block, std::byte* scratch) const;
  // Of a B that is read in place, a last panel that ends within a vector is packed all the same.
  bool is_in_place(int64_t columns) const { return blocking_.b_source == BSource::direct && columns % unit_ == 0; }
  // MicrokernelDescription::b_stride for panels of this many columns.
  int64_t stride(int64_t columns) const;
  // Sets the arguments that locate `columns` of the block that was started last. Their panels all have this `width`.
  void locate(MicrokernelArgs& args, const std::byte* b, const Block& block, Range columns, int64_t width,
              std::byte* scratch) const;
  // Whether adjacent panels of a depth block are one piece of memory before the block is started.
  bool can_prefetch() const { return blocking_.b_source == BSource::whole && (!dot_ || blocking_.depth_blocks == 1); }
  // That piece of memory.
  std::span<const std::byte> memory_of(const std::byte* b, int64_t group, int64_t block, Range panels) const;

 private:
  void pack_block(const std::byte* b, int64_t group, int64_t block, Range panels, std::byte* to,
                  std::byte* factors) const;
  void mark_panels(std::byte* panels, int64_t block, int64_t columns) const;
  int64_t stored_depth(int64_t block) const { return blocking_.depth_of(block).size() + spare_words_; }
  int64_t panels_offset(int64_t group, int64_t block, int64_t column) const;
  int64_t factors_offset(int64_t group, int64_t block, int64_t column_block) const;

  const Correlation c_;
  const BlockingOfB blocking_;
  const bool dot_, marked_;
  const Pairing* const pairing_;  // Null unless the micro-kernels are paired.
  const int64_t word_, unit_, padded_columns_, spare_words_, factor_bytes_;
  const PanelPacker packer_;
};

}  // namespace hone::impl::cpu
