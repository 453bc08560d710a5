// How the blocks of one tensor become operands, and results become its elements.
#pragma once

#include "backends/cpu/microkernels/blocks.h"
#include "backends/cpu/microkernels/rectangles.h"

namespace hone::impl::cpu::primitives {

// No buffer for a block is larger. Four of them fit in the first cache.
constexpr int64_t kBlockBytes = 8 << 10;

struct BlockShape {
  int64_t rows, columns;
};

// What the user of a block can take.
enum class Need {
  any,      // Any BlockOperand.
  varying,  // One whose rows vary.
  flat      // One long row: either no gaps between the rows, or one element for all.
};

// A tensor's own memory serves wherever it can. Otherwise a block goes through a buffer, in which it has no gaps.
class Access {
 public:
  Access() = default;
  // Strides are in bytes. No block is larger than `most`.
  Access(Isa isa, Type stored, Type held, int64_t row_stride, int64_t column_stride, BlockShape most, Need need);

  bool is_direct() const { return !gathers_ && load_ == nullptr; }

  BlockOperand read(const std::byte* at, BlockShape shape, std::byte* buffer) const {
    return is_direct() ? BlockOperand{at, row_stride_, varies_} : read_into(at, shape, buffer);
  }

  // Points a call at where its results belong, which write() then takes them from.
  void aim(BlockCall& call, std::byte* at, BlockShape shape, std::byte* buffer) const {
    call.to = is_direct() ? at : buffer;
    call.to_pitch = is_direct() ? row_stride_ : shape.columns * held_bytes_;
  }
  void write(std::byte* at, BlockShape shape, const std::byte* buffer) const {
    if (!is_direct()) write_from(at, shape, buffer);
  }
  // The buffer has no gaps.
  void write_from(std::byte* at, BlockShape shape, const std::byte* buffer) const;

 private:
  BlockOperand read_into(const std::byte* at, BlockShape shape, std::byte* buffer) const;

  int64_t row_stride_ = 0, column_stride_ = 0, stored_bytes_ = 0, held_bytes_ = 0;
  bool has_rows_ = false, varies_ = false;  // Whether the operand differs from row to row, and from column to column.
  bool gathers_ = false;                    // Whether the elements must be moved to lie as the operand needs them.
  BlockKernel load_ = nullptr, store_ = nullptr;
  RectangleCopy copy_ = nullptr;
};

}  // namespace hone::impl::cpu::primitives
