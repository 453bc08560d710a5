#include "backends/cpu/primitives/access.h"

#include "backends/cpu/primitives/kernel_table.h"

namespace hone::impl::cpu::primitives {
namespace {

// Rows without gaps are converted as one.
void convert_rows(BlockKernel kernel, const Rectangle& m) {
  const bool dense = m.from_row == m.columns * m.from_column && m.to_row == m.columns * m.to_column;
  BlockCall call;
  call.operands[0] = {m.from, m.from_row, true};
  call.to = m.to;
  call.to_pitch = m.to_row;
  call.rows = dense ? 1 : m.rows;
  call.columns = dense ? m.rows * m.columns : m.columns;
  kernel(call);
}

}  // namespace

Access::Access(Isa isa, Type stored, Type held, int64_t row_stride, int64_t column_stride, BlockShape most, Need need)
    : row_stride_(most.rows == 1 ? 0 : row_stride),
      column_stride_(most.columns == 1 ? bytes_of(stored, 1) : column_stride),
      stored_bytes_(bytes_of(stored, 1)),
      held_bytes_(bytes_of(held, 1)),
      has_rows_(row_stride_ != 0),
      varies_(column_stride_ != 0 || need == Need::varying),
      load_(load_kernel(isa, stored, held)),
      store_(store_kernel(isa, held, stored)),
      copy_(rectangle_copy(isa, stored_bytes_)) {
  const bool joins_rows = need == Need::flat && most.rows > 1 && (has_rows_ || varies_);
  if (joins_rows) has_rows_ = varies_ = true;
  gathers_ =
      (varies_ && column_stride_ != stored_bytes_) || (joins_rows && row_stride_ != most.columns * stored_bytes_);
}

BlockOperand Access::read_into(const std::byte* at, BlockShape shape, std::byte* buffer) const {
  const int64_t rows = has_rows_ ? shape.rows : 1, columns = varies_ ? shape.columns : 1;
  alignas(kCacheLine) std::byte staged[kBlockBytes / 2];  // What needs converting is at most half as wide as a value.
  int64_t pitch = row_stride_;
  if (gathers_) {
    std::byte* gathered = load_ != nullptr ? staged : buffer;
    pitch = columns * stored_bytes_;
    copy_({at, row_stride_, column_stride_, gathered, pitch, stored_bytes_, rows, columns});
    at = gathered;
  }
  if (load_ != nullptr) {
    convert_rows(load_, {at, pitch, stored_bytes_, buffer, columns * held_bytes_, held_bytes_, rows, columns});
  }
  return {buffer, has_rows_ ? columns * held_bytes_ : 0, varies_};
}

void Access::write_from(std::byte* at, BlockShape shape, const std::byte* buffer) const {
  const auto [rows, columns] = shape;
  alignas(kCacheLine) std::byte staged[kBlockBytes / 2];
  if (store_ != nullptr) {
    const bool scatters = column_stride_ != stored_bytes_;
    convert_rows(store_, {buffer, columns * held_bytes_, held_bytes_, scatters ? staged : at,
                          scatters ? columns * stored_bytes_ : row_stride_, stored_bytes_, rows, columns});
    if (!scatters) return;
    buffer = staged;
  }
  copy_({buffer, columns * stored_bytes_, stored_bytes_, at, row_stride_, column_stride_, rows, columns});
}

}  // namespace hone::impl::cpu::primitives
