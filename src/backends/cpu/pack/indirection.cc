#include "backends/cpu/pack/indirection.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hone::impl::cpu {
namespace {

// Packing copies the rows of a tile in multiples of this many, so that it moves whole vectors.
constexpr int64_t kPackedRowUnit = 8;

}  // namespace

int64_t segment_words(const Correlation& c, Arithmetic arithmetic) {
  // A line that crosses the edge of the input has to be copied, which pays only while segments are short.
  constexpr int64_t kFewWords = 32, kLongestCopy = 128;
  const Axis& x = c.axes[kX];
  const int64_t words = c.channels / elements_per_word(arithmetic);
  if (x.taps == 1 || x.dilation != 1 || x.a_pitch != c.channels) return words;
  const bool worthwhile = x.interior().size() == x.out || (words < kFewWords && words * x.taps <= kLongestCopy);
  return worthwhile ? words * x.taps : words;
}

IndirectionBuffer::IndirectionBuffer(const Correlation& correlation, Arithmetic arithmetic, Isa isa, BlockLimits limits,
                                     bool pack)
    : c_(correlation),
      movers_(movers(isa)),
      word_(word_bytes(arithmetic)),
      element_(element_bytes(arithmetic)),
      piece_words_(segment_words(c_, arithmetic)),
      row_stride_(c_.axes[kX].stride * c_.axes[kX].a_pitch * element_),
      packed_mr_(round_up(limits.mr, kPackedRowUnit)),
      flat_(c_.flat()),
      pack_(pack),
      whole_lines_(piece_words_ * word_ > c_.channels * element_),
      serves_all_groups_(!pack && !whole_lines_ && c_.a_group == c_.channels) {
  const auto& [images, z, y, x] = c_.axes;
  joined_ = !whole_lines_ && x.dilation == 1 && x.a_pitch == c_.channels && c_.a_channel == 1 ? x.taps : 1;
  interior_ = {z.interior(), y.interior(), x.interior()};
  const int64_t line_words = x.taps * c_.channels * element_ / word_;
  streamed_bytes_ = c_.a_channel == 1 && row_stride_ <= std::min(limits.kc, line_words) * word_ ? row_stride_ : 0;
  if (flat_) {
    scratch_.add(sizeof(MatrixRowTiles));
    copies_at_ = scratch_.add(pack ? limits.row_tiles * packed_mr_ * limits.kc * word_ : 0);
    return;
  }
  for (int64_t tap = 0; tap < c_.taps(); tap += whole_lines_ ? x.taps : 1) {
    const Position shift{tap / x.taps / y.taps * z.dilation, tap / x.taps % y.taps * y.dilation,
                         tap % x.taps * x.dilation};
    pieces_.push_back({(shift[0] * z.a_pitch + shift[1] * y.a_pitch + shift[2] * x.a_pitch) * element_, shift});
  }
  const bool padded = interior_[0].size() < z.out || interior_[1].size() < y.out || interior_[2].size() < x.out;
  if (padded)
    zeros_.resize(std::min(piece_words_, limits.kc) * word_ + (serves_all_groups_ ? group_offset(c_.groups) : 0));
  // A block of the sum may start and end within a piece.
  const int64_t segments = limits.row_tiles * std::min(std::ssize(pieces_), limits.kc / piece_words_ + 2);
  scratch_.add(limits.row_tiles * int64_t{sizeof(RowTiles)});
  segments_at_ = scratch_.add(segments * int64_t{sizeof(Segment)});
  pointers_at_ = scratch_.add(segments * limits.mr * int64_t{sizeof(const std::byte*)});
  d_offsets_at_ = scratch_.add(limits.mc() * int64_t{sizeof(int64_t)});
  corners_at_ = scratch_.add(limits.mr * int64_t{sizeof(Corner)});
  const int64_t edge_pixels = x.out - interior_[2].size();
  const int64_t patched_rows = whole_lines_ ? std::min(limits.mc(), (limits.mc() / x.out + 2) * edge_pixels) : 0;
  copies_at_ = scratch_.add(patched_rows * limits.kc * word_);
}

std::span<const RowTiles> IndirectionBuffer::build(const std::byte* a, int64_t group, Range pixels, int64_t tiles,
                                                   Range depth, std::byte* scratch) const {
  a += group_offset(group);
  return flat_ ? build_matrix(a, pixels, tiles, depth, scratch) : build_windows(a, pixels, tiles, depth, scratch);
}

std::span<const RowTiles> IndirectionBuffer::build_matrix(const std::byte* a, Range pixels, int64_t tiles, Range depth,
                                                          std::byte* scratch) const {
  const Axis& x = c_.axes[kX];
  const int64_t source_stride = c_.a_channel * word_;
  a += pixels.begin * row_stride_ + depth.begin * source_stride;
  auto& matrix = *reinterpret_cast<MatrixRowTiles*>(scratch);
  const std::span<RowTiles> runs = matrix.fill(a, row_stride_, pixels.size(), tiles, depth.size());
  for (RowTiles& run : runs) run.d_offset = c_.d_origin + (pixels.begin + run.first_row) * x.d_pitch;
  if (!pack_) return runs;

  std::byte* const packed = scratch + copies_at_;
  const int64_t stride = word_stride(), tile_bytes = depth.size() * stride, rows_left = x.out - pixels.begin;
  for (RowTiles& run : runs) run.a_tile_stride = tile_bytes;
  matrix.segments[0].a = packed;
  matrix.segments[1].a = packed + runs[0].count * tile_bytes;
  // A few columns of the source are packed at a time, so that each is read once, and as a stream.
  constexpr int64_t kWordsAtOnce = 8;
  for (int64_t word = 0; word < depth.size(); word += kWordsAtOnce) {
    std::byte* to = packed + word * stride;
    for (const RowTiles& run : runs) {
      for (int64_t t = 0, row = run.first_row; t < run.count; ++t, row += run.mr, to += tile_bytes) {
        movers_.copy({a + row * word_ + word * source_stride, source_stride, to, stride,
                      std::min(kWordsAtOnce, depth.size() - word), std::min(packed_mr_, rows_left - row) * word_});
      }
    }
  }
  return runs;
}

inline IndirectionBuffer::Corner IndirectionBuffer::corner_of(const std::byte* a, const Pixel& pixel) const {
  const auto& [images, z, y, x] = c_.axes;
  const Position at{z.position(pixel[kZ]), y.position(pixel[kY]), x.position(pixel[kX])};
  return {a + (pixel[kImage] * images.a_pitch + at[0] * z.a_pitch + at[1] * y.a_pitch + at[2] * x.a_pitch) * element_,
          at};
}

inline int64_t IndirectionBuffer::d_offset_of(const Pixel& pixel) const {
  const auto& [images, z, y, x] = c_.axes;
  return c_.d_origin + pixel[kImage] * images.d_pitch + pixel[kZ] * z.d_pitch + pixel[kY] * y.d_pitch +
         pixel[kX] * x.d_pitch;
}

// `count` reaches no further than the end of the line.
inline void IndirectionBuffer::advance(Pixel& pixel, int64_t count) const {
  pixel[kX] += count;
  for (int i = kX; i > 0 && pixel[i] == c_.axes[i].out; ++pixel[--i]) pixel[i] = 0;
}

// For the rows of one tile, from `pixel` on, which it moves past them. Returns whether all windows miss the padding.
inline bool IndirectionBuffer::find_corners(const std::byte* a, Pixel& pixel, std::span<Corner> corners,
                                            int64_t* d_offsets) const {
  const Axis x = c_.axes[kX];
  bool interior = true;
  for (int64_t r = 0; r < std::ssize(corners);) {
    const int64_t in_line = std::min(std::ssize(corners) - r, x.out - pixel[kX]);
    interior = interior && interior_[0].contains(pixel[kZ]) && interior_[1].contains(pixel[kY]) &&
               pixel[kX] >= interior_[2].begin && pixel[kX] + in_line <= interior_[2].end;
    const auto [address, at] = corner_of(a, pixel);
    const int64_t d_offset = d_offset_of(pixel), row_stride = row_stride_;
    for (int64_t i = 0; i < in_line; ++i, ++r) {
      corners[r] = {address + i * row_stride, {at[0], at[1], at[2] + i * x.stride}};
      d_offsets[r] = d_offset + i * x.d_pitch;
    }
    advance(pixel, in_line);
  }
  return interior;
}

std::span<const RowTiles> IndirectionBuffer::build_windows(const std::byte* a, Range pixels, int64_t tiles, Range words,
                                                           std::byte* scratch) const {
  const Range pieces{words.begin / piece_words_, ceil_div(words.end, piece_words_)};
  const Depth depth{words, pieces, pieces.begin / joined_ * joined_};
  auto* const runs = reinterpret_cast<RowTiles*>(scratch);
  Free free{reinterpret_cast<Segment*>(scratch + segments_at_),
            reinterpret_cast<const std::byte**>(scratch + pointers_at_), scratch + copies_at_};
  Pixel pixel = c_.place(pixels.begin);
  size_t count = 0;
  for (RowTileCursor cursor(pixels.size(), tiles); !cursor.done(); ++count) {
    const int64_t strided = pixel[kX] < interior_[2].begin ? 0 : cursor.alike_within(interior_[2].end - pixel[kX]);
    RowTiles& run = runs[count] = cursor.take(std::max<int64_t>(strided, 1), row_stride_);
    run.segments = free.segment;
    if (strided > 0) {
      run.d_offset = d_offset_of(pixel);
      add_strided(corner_of(a, pixel), depth, free);
      advance(pixel, strided * run.mr);
    } else {
      const std::span corners(reinterpret_cast<Corner*>(scratch + corners_at_), size_t(run.mr));
      int64_t* d_offsets = reinterpret_cast<int64_t*>(scratch + d_offsets_at_) + run.first_row;
      run.d_offsets = d_offsets;
      find_corners(a, pixel, corners, d_offsets) ? add_interior(corners, depth, free) : add_edge(corners, depth, free);
    }
    run.segment_count = free.segment - run.segments;
  }
  return {runs, count};
}

// The segment of `joined_` pieces from `piece` on, for the window at `corner`.
inline Segment IndirectionBuffer::joined_segment(int64_t piece, Range depth, const std::byte* corner) const {
  const int64_t start = piece * piece_words_;
  const Range words = intersect(depth, {start, start + joined_ * piece_words_});
  return {corner + pieces_[piece].offset + (words.begin - start) * c_.a_channel * word_, nullptr,
          words.begin - depth.begin, words.size()};
}

// All rows are in one line, so a line of taps above or below the image is padding for all of them, and is left out.
void IndirectionBuffer::add_strided(const Corner& corner, const Depth& depth, Free& free) const {
  for (int64_t piece = depth.first_joined; piece < depth.pieces.end; piece += joined_) {
    const Position& shift = pieces_[piece].shift;
    if (c_.axes[kZ].contains(corner.position[0] + shift[0]) && c_.axes[kY].contains(corner.position[1] + shift[1]))
      *free.segment++ = joined_segment(piece, depth.words, corner.address);
  }
}

void IndirectionBuffer::add_interior(std::span<const Corner> corners, const Depth& depth, Free& free) const {
  for (int64_t piece = depth.first_joined; piece < depth.pieces.end; piece += joined_) {
    const Segment first_row = joined_segment(piece, depth.words, corners[0].address);
    const int64_t offset = first_row.a - corners[0].address;
    *free.segment++ = {nullptr, free.pointer, first_row.first, first_row.length};
    for (const Corner& corner : corners) *free.pointer++ = corner.address + offset;
  }
}

// A row whose piece lies in the padding points at zeros. One whose line of taps is partly in the padding points at a
// padded copy of that line. A segment that is padding for every row is left out.
void IndirectionBuffer::add_edge(std::span<const Corner> corners, const Depth& depth, Free& free) const {
  const auto& [images, z, y, x] = c_.axes;
  const int64_t in_line = whole_lines_ ? 1 : x.taps, tap_words = whole_lines_ ? piece_words_ / x.taps : piece_words_;
  Position low = corners[0].position, high = low;
  for (const Corner& corner : corners.subspan(1)) {
    for (int i = 0; i < kAxes; ++i) {
      low[i] = std::min(low[i], corner.position[i]);
      high[i] = std::max(high[i], corner.position[i]);
    }
  }
  // With a large filter most pieces may miss the input, so the loop starts and ends with those that can meet it.
  const auto taps = [&](int i) {
    const Axis& axis = c_.axes[i + 1];
    return Range{axis.inside(high[i], axis.dilation, axis.taps).begin,
                 axis.inside(low[i], axis.dilation, axis.taps).end};
  };
  const Range tz = taps(0), ty = taps(1);
  const Range pieces =
      intersect(depth.pieces, {(tz.begin * y.taps + ty.begin) * in_line, ((tz.end - 1) * y.taps + ty.end) * in_line});
  for (int64_t piece = pieces.begin; piece < pieces.end; ++piece) {
    const auto& [offset, shift] = pieces_[piece];
    if (!whole_lines_ && (high[2] + shift[2] < 0 || low[2] + shift[2] >= x.in)) continue;
    const int64_t start = piece * piece_words_;
    const Range words = intersect({depth.words.begin - start, depth.words.end - start}, {0, piece_words_});
    const std::byte** const rows = free.pointer;
    bool any = false;
    for (size_t r = 0; r < corners.size(); ++r) {
      const Position& corner = corners[r].position;
      const int64_t first = corner[2] + shift[2];
      const Range present = intersect(words, {-first * tap_words, (x.in - first) * tap_words});
      const std::byte* source = corners[r].address + offset;
      rows[r] = zeros_.data();
      if (present.size() == 0 || !z.contains(corner[0] + shift[0]) || !y.contains(corner[1] + shift[1])) continue;
      any = true;
      rows[r] = source + words.begin * word_;
      if (present.size() == words.size()) continue;
      std::memset(free.patch, 0, words.size() * word_);
      std::memcpy(free.patch + (present.begin - words.begin) * word_, source + present.begin * word_,
                  present.size() * word_);
      rows[r] = std::exchange(free.patch, free.patch + words.size() * word_);
    }
    if (!any) continue;
    *free.segment++ = {nullptr, rows, start + words.begin - depth.words.begin, words.size()};
    free.pointer += corners.size();
  }
}

}  // namespace hone::impl::cpu
