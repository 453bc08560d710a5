// The sets of elements that a reduction or a normalisation folds, cut into tiles of several sets, and those into
// blocks.
//
// A block's columns follow the input's memory, so it has either a set in each row, which is folded along, or one in
// each column, which is folded across. Where a short axis of the sets lies innermost, as in a group norm with the
// channels last, each set has a group of adjacent columns. Where tiles are too few for the threads, each tile's blocks
// are dealt out in parts.
#pragma once

#include "backends/cpu/primitives/access.h"
#include "backends/cpu/primitives/step_kernel.h"

namespace hone::impl::cpu::primitives {

// A value for each row of a tile's blocks, or for each column if they are folded across.
struct alignas(kCacheLine) SetValues {
  static constexpr int64_t kBytes = 4 << 10;
  std::byte data[kBytes];
};

class Sets {
 public:
  struct Tile {
    const Pointers& at;
    int64_t size;  // How many of its SetValues count.
    const Team& team;
  };

  // The sets are along the input's axes from `first_axis` on. A normalisation reads its input several times, and writes
  // every block.
  Sets(const Primitive& primitive, size_t first_axis, Type held, bool normalizes, const Processor& processor);

  int64_t set_size() const { return set_size_; }
  const Access& access(size_t tensor) const { return accesses_[tensor]; }
  bool has_one_block() const { return blocks_ == 1; }
  // From set to set, in bytes.
  int64_t stride(size_t tensor) const { return sets_.strides[tensor]; }
  BlockOperand operand(const SetValues& values) const { return {values.data, across_ ? 0 : value_bytes_, across_}; }

  template <class Visit>
  void for_each_tile(const Pointers& tensors, const Team& team, const Visit& visit) const {
    const auto visit_share = [&](Range share, const Team& within) {
      Cursor cursor(tile_nest_, tensors, share.begin);
      for (int64_t tile = share.begin; tile < share.end; ++tile, cursor.advance()) {
        visit(Tile{cursor.at(), block_of(sets_.extent, width_, cursor.index(0)).size(), within});
      }
    };
    if (parts_ > 1) return visit_share({0, steps_of(tile_nest_)}, team);
    shares_.for_each(team, [&](Range share) { visit_share(share, team.within_task()); });
  }

  // Calls visit(pointers, shape, buffer), perhaps on several threads. The buffer has kBlockBytes.
  template <class Visit>
  void for_each_block(const Tile& tile, const Visit& visit) const {
    tile.team.for_each(parts_, [&](int64_t part, int64_t /*worker*/) { visit_part(tile, part, visit); });
  }

  struct Folder {
    BlockKernel block;   // Folds a block.
    BlockKernel merge;   // Of two results. Null for a sum of real numbers, which is compensated.
    BlockKernel parts;   // Folds results across.
    BlockKernel groups;  // Folds results along.
  };
  Folder folder(Fold fold) const;

  // Folds the operands that source(pointers, shape, buffer) gives. The sets are not empty.
  template <class Source>
  void fold(const Tile& tile, const Folder& folder, const SetValues* centres, SetValues& results,
            const Source& source) const {
    const auto fold_part = [&](int64_t part, std::byte* totals) {
      PartFold running(*this, folder, centres, tile.size, totals);
      visit_part(tile, part, [&](const Pointers& at, BlockShape shape, std::byte* buffer) {
        running.add(source(at, shape, buffer), shape);
      });
    };
    if (parts_ == 1) {
      fold_part(0, results.data);
    } else {
      alignas(kCacheLine) std::byte partial[kPartialBytes];
      tile.team.for_each(parts_, [&](int64_t part, int64_t /*worker*/) { fold_part(part, partial + part * pitch()); });
      fold_parts(folder, partial, tile.size, results);
    }
    if (group_ > 1) fold_groups(folder, tile.size, results);
  }

 private:
  static constexpr int64_t kPartialBytes = 16 << 10;

  class PartFold {
   public:
    PartFold(const Sets& sets, const Folder& folder, const SetValues* centres, int64_t size, std::byte* totals)
        : sets_(sets), folder_(folder), centres_(centres), size_(size), totals_(totals) {}
    void add(const BlockOperand& block, BlockShape shape);

   private:
    const Sets& sets_;
    const Folder& folder_;
    const SetValues* centres_;
    int64_t size_, blocks_ = 0;
    std::byte* totals_;
    SetValues errors_;
  };

  template <class Visit>
  void visit_part(const Tile& tile, int64_t part, const Visit& visit) const {
    alignas(kCacheLine) std::byte buffer[kBlockBytes];
    if (blocks_ == 1) return visit(tile.at, shape_of(tile.size, length_), buffer);
    const Range share = share_of(blocks_, parts_, part);
    Cursor cursor(block_nest_, tile.at, share.begin);
    for (int64_t block = share.begin; block < share.end; ++block, cursor.advance()) {
      visit(cursor.at(), shape_of(tile.size, block_of(line_.extent, length_, cursor.index(0)).size()), buffer);
    }
  }

  BlockShape shape_of(int64_t sets, int64_t length) const {
    return across_ ? BlockShape{length, sets} : BlockShape{sets, length};
  }
  int64_t pitch() const { return round_up(width_ * value_bytes_, kCacheLine); }
  void choose_loops(int64_t element_bytes, bool may_group);
  int64_t most_width(bool normalizes, bool is_direct) const;
  void choose_sizes(bool normalizes, bool is_direct, const Processor& processor);
  void fold_parts(const Folder& folder, const std::byte* partial, int64_t size, SetValues& results) const;
  void fold_groups(const Folder& folder, int64_t size, SetValues& results) const;

  Isa isa_;
  Type held_;
  int64_t value_bytes_;
  Nest tile_nest_, block_nest_;  // The innermost loop of each is over blocks of the loop below.
  Loop sets_, line_;
  int64_t width_ = 1, length_ = 1;  // How many steps of these two a block has.
  int64_t set_size_, group_ = 1, blocks_ = 0, parts_ = 1;
  bool across_ = false;
  Shares shares_;
  std::array<Access, 4> accesses_;
};

}  // namespace hone::impl::cpu::primitives
