#include "backends/cpu/engines/lowering/relayout.h"

#include <algorithm>
#include <array>

#include "backends/cpu/engines/cost.h"

namespace hone::impl::cpu {
namespace {

constexpr int64_t kBlockElements = 2048, kBlockSide = 32;

template <class Matches>
PairedDim take(std::vector<PairedDim>& dims, const Matches& matches) {
  const auto found = std::ranges::find_if(dims, matches);
  if (found == dims.end()) return {};
  const PairedDim dim = *found;
  dims.erase(found);
  return dim;
}

}  // namespace

std::vector<PairedDim> pair_dims(const Tensor& from, const Tensor& to) {
  const int64_t lanes = std::max(from.dims[Tensor::kLane].extent, to.dims[Tensor::kLane].extent);
  const Tensor a = from.with_lanes(lanes), b = to.with_lanes(lanes);
  std::vector<PairedDim> dims;
  for (int i = 0; i < Tensor::kRank; ++i) {
    const bool shared = a.dims[i].stride == 0 && b.dims[i].stride == 0 && a.dims[i].extent > 1;
    if (!shared) dims.push_back({a.dims[i].extent, a.dims[i].stride, b.dims[i].stride});
  }
  return dims;
}

Relayout::Relayout(std::vector<PairedDim> dims, Type from, Type to, double zero, Isa isa)
    : movers_(&movers(isa)), from_(stored_as(from)), to_(stored_as(to)), zero_(zero) {
  std::erase_if(dims, [](const PairedDim& dim) { return dim.extent == 1; });
  std::ranges::sort(dims, {}, &PairedDim::to);
  for (const PairedDim& dim : dims) {
    PairedDim* inner = outer_.empty() ? nullptr : &outer_.back();
    if (inner != nullptr && dim.from == inner->extent * inner->from && dim.to == inner->extent * inner->to) {
      inner->extent *= dim.extent;
    } else {
      outer_.push_back(dim);
    }
  }
  columns_ = take(outer_, [](const PairedDim& dim) { return dim.from == 1; });
  transposes_ = columns_.to != 1;
  rows_ = take(outer_, [&](const PairedDim& dim) { return !transposes_ || dim.to == 1; });
  block_columns_ = std::clamp<int64_t>(
      columns_.extent, 1, kBlockElements / std::clamp<int64_t>(transposes_ ? rows_.extent : 1, 1, kBlockSide));
  block_rows_ = kBlockElements / block_columns_;
  // A type that can be transposed, and that loses nothing.
  middle_ = bits(to_) >= 32 ? to_ : bits(from_) >= 32 ? from_ : Type::f32;
}

double Relayout::cost() const {
  auto elements = double(rows_.extent * columns_.extent);
  for (const PairedDim& dim : outer_) elements *= double(dim.extent);
  const double scalar = bits(from_) == 4 || bits(to_) == 4 ? 8 : 0;
  return elements * (double(bits(from_) + bits(to_)) / 8 * kCopy + (transposes_ ? 0.5 : 0) + scalar);
}

void Relayout::run(const std::byte* from, std::byte* to, const Team& team) const {
  const int64_t across = ceil_div(columns_.extent, block_columns_), down = ceil_div(rows_.extent, block_rows_);
  int64_t blocks = across * down;
  for (const PairedDim& dim : outer_) blocks *= dim.extent;
  const int64_t bundle = 8 * kBlockElements / (block_columns_ * std::clamp<int64_t>(rows_.extent, 1, block_rows_));
  // Two threads must not write the halves of one byte.
  (bits(to_) == 4 ? team.limited_to(1) : team)
      .for_each(ceil_div(blocks, bundle), [&](int64_t task, int64_t /*worker*/) {
        const Range own = block_of(blocks, bundle, task);
        for (int64_t block = own.begin; block < own.end; ++block) {
          const Range columns = block_of(columns_.extent, block_columns_, block % across);
          const Range rows = block_of(rows_.extent, block_rows_, block / across % down);
          int64_t from_at = rows.begin * rows_.from + columns.begin,
                  to_at = rows.begin * rows_.to + columns.begin * columns_.to;
          int64_t rest = block / across / down;
          for (const PairedDim& dim : outer_) {
            from_at += rest % dim.extent * dim.from;
            to_at += rest % dim.extent * dim.to;
            rest /= dim.extent;
          }
          move_block(from, from_at, to, to_at, rows.size(), columns.size());
        }
      });
}

void Relayout::move_block(const std::byte* from, int64_t from_at, std::byte* to, int64_t to_at, int64_t rows,
                          int64_t columns) const {
  if (!transposes_ && bits(to_) > 4)
    return fetch(from, from_at, rows, columns, to_, to + bytes_of(to_, to_at), bytes_of(to_, rows_.to));
  alignas(kCacheLine) std::array<std::byte, kBlockElements * sizeof(double)> fetched, transposed;
  const int64_t size = bytes_of(middle_, 1);
  Move move{fetched.data(), columns * size, transposed.data(), rows * size, rows, columns};
  if (from_ == middle_ && zero_ == 0) {
    move.from = from + from_at * size;
    move.from_pitch = rows_.from * size;
  } else {
    fetch(from, from_at, rows, columns, middle_, fetched.data(), move.from_pitch);
  }
  if (!transposes_)
    return put(static_cast<const std::byte*>(move.from), move.from_pitch, middle_, rows, columns, to, to_at);
  if (to_ == middle_) {
    move.to = to + to_at * size;
    move.to_pitch = columns_.to * size;
  }
  movers_->transpose(move, size);
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the block is transposed.
  if (to_ != middle_) put(transposed.data(), move.to_pitch, middle_, columns, rows, to, to_at);
}

void Relayout::fetch(const std::byte* from, int64_t at, int64_t rows, int64_t columns, Type type, std::byte* to,
                     int64_t pitch) const {
  Move move{from + bytes_of(from_, at), bytes_of(from_, rows_.from), to, pitch, rows, columns};
  if (from_ == type && zero_ == 0) {
    move.columns = bytes_of(type, columns);
    return movers_->copy(move);
  }
  if (bits(from_) > 4) return movers_->convert(move, from_, type, zero_);
  std::array<int8_t, kBlockElements> unpacked;
  const int sign = from_ == Type::s4 ? 8 : 0;
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t j = 0, index = at + r * rows_.from; j < columns; ++j, ++index) {
      unpacked[r * columns + j] =
          int8_t(((std::to_integer<int>(from[index >> 1]) >> (index & 1) * 4 & 15) ^ sign) - sign);
    }
  }
  movers_->convert({unpacked.data(), columns, to, pitch, rows, columns}, Type::s8, type, zero_);
}

void Relayout::put(const std::byte* from, int64_t pitch, Type type, int64_t rows, int64_t columns, std::byte* to,
                   int64_t at) const {
  const int64_t to_pitch = transposes_ ? columns_.to : rows_.to;
  if (bits(to_) > 4)
    return movers_->convert({from, pitch, to + bytes_of(to_, at), bytes_of(to_, to_pitch), rows, columns}, type, to_,
                            0);
  for (int64_t r = 0; r < rows; ++r) {
    for (int64_t j = 0; j < columns; ++j)
      store_part(to_, to, at + r * to_pitch + j, load_part(type, from + r * pitch, j));
  }
}

}  // namespace hone::impl::cpu
