#include "backends/cpu/pack/padded_lines.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace hone::impl::cpu {
namespace {

int64_t inputs_under(const Axis& x, int64_t outputs) {
  return (outputs - 1) * x.stride + (x.taps - 1) * x.dilation + 1;
}

// Word offsets are 32 bits wide.
bool needs_copies(const Correlation& c) {
  int64_t reach = c.channels;
  for (const Axis& axis : c.axes) {
    if (axis.interior().size() < axis.out) return true;
    reach += (axis.taps - 1) * axis.dilation * axis.a_pitch;
  }
  return reach > INT32_MAX / 8;
}

}  // namespace

bool PaddedLines::suit(const Correlation& c, Arithmetic arithmetic) {
  const Axis& x = c.axes[kX];
  const int64_t words = c.channels / elements_per_word(arithmetic);
  return c.a_channel == 1 && c.taps() > 1 && words <= 24 && words * c.taps() <= 1024 && x.stride <= x.taps &&
         x.dilation <= 8;
}

double PaddedLines::cycles_per_pixel(const Correlation& c, Arithmetic arithmetic) {
  const Axis& x = c.axes[kX];
  if (!needs_copies(c)) return 0;
  const auto bytes = double(c.channels * element_bytes(arithmetic));
  const double each_input = x.a_pitch == c.channels ? bytes / 20 : 3 + bytes / 20;
  return double(c.taps()) / double(x.taps) * (double(inputs_under(x, x.out)) * each_input + 20) / double(x.out);
}

PaddedLines::PaddedLines(const Correlation& correlation, Arithmetic arithmetic, Isa isa, BlockLimits limits)
    : c_(correlation),
      movers_(movers(isa)),
      element_(element_bytes(arithmetic)),
      pixel_bytes_(c_.channels * element_),
      lines_(c_.taps() / c_.axes[kX].taps),
      copies_(needs_copies(c_)) {
  const auto& [images, z, y, x] = c_.axes;
  line_pitch_ = spread_bytes(inputs_under(x, std::min(x.out, limits.mc())) * pixel_bytes_);
  for (int64_t tap = 0; tap < c_.taps(); ++tap) {
    const int64_t line = tap / x.taps, across = tap % x.taps * x.dilation;
    const int64_t in_a =
        line / y.taps * z.dilation * z.a_pitch + line % y.taps * y.dilation * y.a_pitch + across * x.a_pitch;
    const int64_t offset = copies_ ? line * line_pitch_ + across * pixel_bytes_ : in_a * element_;
    for (int64_t byte = 0; byte < pixel_bytes_; byte += word_bytes(arithmetic)) {
      word_offsets_.push_back(int32_t(offset + byte));
    }
  }
  scratch_.add(limits.row_tiles * int64_t{sizeof(RowTiles)});
  segments_at_ = scratch_.add(limits.row_tiles * int64_t{sizeof(Segment)});
  pointers_at_ = scratch_.add(limits.mc() * int64_t{sizeof(const std::byte*)});
  d_offsets_at_ = scratch_.add(limits.mc() * int64_t{sizeof(int64_t)});
  copies_at_ = scratch_.add(copies_ ? (ceil_div(limits.mc(), x.out) + 1) * lines_ * line_pitch_ : 0);
}

void PaddedLines::copy_lines(const std::byte* a, const Pixel& first, int64_t outputs, std::byte* to) const {
  const auto& [images, z, y, x] = c_.axes;
  const int64_t inputs = inputs_under(x, outputs), pitch = x.a_pitch * element_;
  const Range present = x.inside(x.position(first[3]), 1, inputs), planes = z.taps_inside(first[1]),
              rows = y.taps_inside(first[2]);
  if (present.size() < inputs || planes.size() * rows.size() < lines_) std::memset(to, 0, lines_ * line_pitch_);
  a += (first[0] * images.a_pitch + y.position(first[2], rows.begin) * y.a_pitch) * element_ +
       (x.position(first[3]) + present.begin) * pitch;
  to += rows.begin * line_pitch_ + present.begin * pixel_bytes_;
  for (int64_t plane = planes.begin; plane < planes.end; ++plane) {
    Move move{a + z.position(first[1], plane) * z.a_pitch * element_,
              y.dilation * y.a_pitch * element_,
              to + plane * y.taps * line_pitch_,
              line_pitch_,
              rows.size(),
              present.size() * pixel_bytes_};
    if (pitch == pixel_bytes_) {
      movers_.copy(move);
      continue;
    }
    for (int64_t row = 0; row < rows.size(); ++row) {
      movers_.copy({static_cast<const std::byte*>(move.from) + row * move.from_pitch, pitch,
                    static_cast<std::byte*>(move.to) + row * line_pitch_, pixel_bytes_, present.size(), pixel_bytes_});
    }
  }
}

std::span<const RowTiles> PaddedLines::build(const std::byte* a, int64_t group, Range pixels, int64_t tiles,
                                             Range depth, std::byte* scratch) const {
  const Axis x = c_.axes[kX];
  auto* const runs = reinterpret_cast<RowTiles*>(scratch);
  auto* const segments = reinterpret_cast<Segment*>(scratch + segments_at_);
  std::byte* next_copy = scratch + copies_at_;
  const int64_t stride = row_stride();
  // The next row, and how many rows of the block follow it in its line.
  const std::byte* corner = nullptr;
  int64_t d_offset = 0, left_in_line = 0, line_end = pixels.begin;
  const auto start_line = [&] {
    const Pixel at = c_.place(line_end);
    left_in_line = std::min(x.out - at[kX], pixels.end - line_end);
    corner = a + group * c_.a_group * element_;
    if (copies_) {
      copy_lines(corner, at, left_in_line, next_copy);
      corner = std::exchange(next_copy, next_copy + lines_ * line_pitch_);
    } else {
      for (int i = 0; i <= kX; ++i) corner += c_.axes[i].position(at[i]) * c_.axes[i].a_pitch * element_;
    }
    d_offset = c_.d_offset(std::exchange(line_end, line_end + left_in_line));
  };
  const auto skip = [&](int64_t rows) {
    left_in_line -= rows;
    corner += rows * stride;
    d_offset += rows * x.d_pitch;
  };
  size_t count = 0;
  for (RowTileCursor cursor(pixels.size(), tiles); !cursor.done(); ++count) {
    if (left_in_line == 0) start_line();
    const int64_t strided = cursor.alike_within(left_in_line);
    RowTiles& run = runs[count] = cursor.take(std::max<int64_t>(strided, 1), stride);
    run.segments = &segments[count];
    run.segment_count = 1;
    if (strided > 0) {
      segments[count] = {corner, nullptr, 0, depth.size()};
      run.d_offset = d_offset;
      skip(strided * run.mr);
      continue;
    }
    // This row tile continues on the next line.
    auto* rows = reinterpret_cast<const std::byte**>(scratch + pointers_at_) + run.first_row;
    auto* d_offsets = reinterpret_cast<int64_t*>(scratch + d_offsets_at_) + run.first_row;
    segments[count] = {nullptr, rows, 0, depth.size()};
    run.d_offsets = d_offsets;
    for (int64_t r = 0; r < run.mr; ++r, skip(1)) {
      if (left_in_line == 0) start_line();
      rows[r] = corner;
      d_offsets[r] = d_offset;
    }
  }
  return {runs, count};
}

}  // namespace hone::impl::cpu
