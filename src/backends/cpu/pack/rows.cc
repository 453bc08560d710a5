#include "backends/cpu/pack/rows.h"

#include <cstring>

namespace hone::impl::cpu {

int64_t segment_words(const Correlation& c, Arithmetic arithmetic) {
  // A line that crosses the edge of the input has to be copied, which pays only while segments are short.
  constexpr int64_t kFewWords = 32, kLongestCopy = 128;
  const Axis& x = c.axes[kX];
  const int64_t words = c.channels / elements_per_word(arithmetic);
  if (x.taps == 1 || x.dilation != 1 || x.a_pitch != c.channels) return words;
  const bool worthwhile = x.interior().size() == x.out || (words < kFewWords && words * x.taps <= kLongestCopy);
  return worthwhile ? words * x.taps : words;
}

RowLister::RowLister(const Setting& setting, const Correlation& correlation, int64_t most_tiles, int64_t most_depth,
                     bool copy, bool repeat)
    : c_(correlation),
      movers_(movers(setting.machine.isa)),
      word_(word_bytes(setting.arithmetic)),
      element_(element_bytes(setting.arithmetic)),
      run_words_(segment_words(c_, setting.arithmetic)),
      flat_(c_.flat()),
      copy_(copy),
      whole_lines_(run_words_ * word_ > c_.channels * element_),
      shares_lists_(!copy && !whole_lines_ && c_.a_group == c_.channels),
      repeats_(repeat && flat_ && !copy) {
  const auto& [images, z, y, x] = c_.axes;
  interior_ = {z.interior(), y.interior(), x.interior()};
  for (int64_t tap = 0; tap < c_.taps(); tap += whole_lines_ ? x.taps : 1) {
    const Place place{tap / x.taps / y.taps * z.dilation, tap / x.taps % y.taps * y.dilation,
                      tap % x.taps * x.dilation};
    runs_.push_back({(place[0] * z.a_pitch + place[1] * y.a_pitch + place[2] * x.a_pitch) * element_, place});
  }
  const bool padded = interior_[0].size() < z.out || interior_[1].size() < y.out || interior_[2].size() < x.out;
  if (padded) zeros_.resize(std::min(run_words_, most_depth) * word_ + (shares_lists_ ? group_offset(c_.groups) : 0));
  const int64_t row_pitch = x.stride * x.a_pitch * element_, line_words = x.taps * c_.channels * element_ / word_;
  streamed_bytes_ = c_.a_channel == 1 && row_pitch <= std::min(most_depth, line_words) * word_ ? row_pitch : 0;
  const int64_t most_runs = std::min(std::ssize(runs_), most_depth / run_words_ + 2);
  scratch_.add((most_tiles + 1) * int64_t{sizeof(RowTile)});
  segments_at_ = scratch_.add((most_tiles * most_runs + 1) * int64_t{sizeof(Segment)});
  const int64_t most_rows = most_tiles * kMostTileRows, edge_pixels = x.out - interior_[2].size();
  const int64_t patched_rows = whole_lines_ ? std::min(most_rows, (most_rows / x.out + 2) * edge_pixels) : 0;
  copies_at_ = scratch_.add((copy_ ? most_rows : patched_rows) * most_depth * word_);
}

std::span<const RowTile> RowLister::list(const std::byte* a, int64_t group, Range pixels, int64_t tiles, Range depth,
                                         std::byte* scratch) const {
  auto* listed = reinterpret_cast<RowTile*>(scratch);
  const int64_t rows = pixels.size() / tiles, larger = pixels.size() % tiles;
  a += group_offset(group);
  if (repeats_) {
    listed[0].rows = rows + 1;
    listed[0].repeats = larger;
    listed[1].rows = rows;
    listed[1].repeats = tiles - larger;
    list_flat(a, pixels, depth, listed, 2, scratch);
    return {listed, 2};
  }
  for (int64_t t = 0; t < tiles; ++t) {
    listed[t].rows = rows + (t < larger ? 1 : 0);
    listed[t].repeats = 1;
  }
  flat_ ? list_flat(a, pixels, depth, listed, tiles, scratch) : list_windows(a, pixels, depth, listed, tiles, scratch);
  return {listed, size_t(tiles)};
}

void RowLister::list_flat(const std::byte* a, Range pixels, Range depth, RowTile* tiles, int64_t count,
                          std::byte* scratch) const {
  const Axis x = c_.axes[kX];
  const int64_t source_step = c_.a_channel * word_, pitch = x.a_pitch * element_, copy_bytes = depth.size() * a_step();
  a += depth.begin * source_step;
  auto* segments = reinterpret_cast<Segment*>(scratch + segments_at_);
  std::byte* copies = scratch + copies_at_;
  for (int64_t t = 0, pixel = pixels.begin; t < count; pixel += tiles[t].rows * tiles[t].repeats, ++t) {
    const std::byte* row = copy_ ? copies + t * copy_bytes : a + pixel * pitch;
    int64_t offset = c_.d_origin + pixel * x.d_pitch;
    for (int r = 0; r < kMostTileRows; ++r, row += pitch, offset += x.d_pitch) {
      segments[t].rows[r] = row;
      tiles[t].offsets[r] = offset;
    }
    tiles[t].take(segments[t], depth.size());
  }
  // A few lines of the source at a time, so that each is read once, and as a stream.
  constexpr int64_t kLinesAtOnce = 8;
  for (int64_t word = 0; copy_ && word < depth.size(); word += kLinesAtOnce) {
    for (int64_t t = 0, pixel = pixels.begin; t < count; pixel += tiles[t++].rows) {
      movers_.copy({a + pixel * word_ + word * source_step, source_step, copies + t * copy_bytes + word * a_step(),
                    a_step(), std::min(kLinesAtOnce, depth.size() - word),
                    std::min<int64_t>(kMostTileRows, x.out - pixel) * word_});
    }
  }
}

void RowLister::list_windows(const std::byte* a, Range pixels, Range depth, RowTile* tiles, int64_t count,
                             std::byte* scratch) const {
  const auto [images, z, y, x] = c_.axes;
  const Range runs{depth.begin / run_words_, ceil_div(depth.end, run_words_)};
  auto* segment = reinterpret_cast<Segment*>(scratch + segments_at_);
  std::byte* patch = scratch + copies_at_;
  std::array<int64_t, Correlation::kRank> at = c_.place(pixels.begin);
  // Away from the edges, a line of adjacent taps is one segment however many channels it has.
  const int64_t joined = !whole_lines_ && x.dilation == 1 && x.a_pitch == c_.channels && c_.a_channel == 1 ? x.taps : 1;
  const int64_t first_joined = runs.begin / joined * joined;
  Corners corners{};
  corners.pointers.fill(a);  // Rows beyond a tile's last are offset too, though never read.
  for (RowTile* tile = tiles; tile < tiles + count; ++tile) {
    bool interior = true;
    corners.count = tile->rows;
    for (int64_t r = 0; r < corners.count;) {
      // The rows from here on that lie in one line of the output.
      const int64_t length = std::min(corners.count - r, x.out - at[3]);
      Place place{z.position(at[1]), y.position(at[2]), x.position(at[3])};
      const std::byte* pointer =
          a + (at[0] * images.a_pitch + place[0] * z.a_pitch + place[1] * y.a_pitch + place[2] * x.a_pitch) * element_;
      int64_t offset = c_.d_origin + at[0] * images.d_pitch + at[1] * z.d_pitch + at[2] * y.d_pitch + at[3] * x.d_pitch;
      interior = interior && interior_[0].contains(at[1]) && interior_[1].contains(at[2]) &&
                 at[3] >= interior_[2].begin && at[3] + length <= interior_[2].end;
      for (const int64_t end = r + length; r < end; ++r) {
        corners.pointers[r] = std::exchange(pointer, pointer + x.stride * x.a_pitch * element_);
        corners.places[r] = {place[0], place[1], std::exchange(place[2], place[2] + x.stride)};
        tile->offsets[r] = std::exchange(offset, offset + x.d_pitch);
      }
      at[3] += length;
      for (int i = kX; i > 0 && at[i] == c_.axes[i].out; ++at[--i]) at[i] = 0;
    }
    tile->segments = segment;

    for (int64_t run = first_joined; interior && run < runs.end; run += joined, ++segment) {
      const Range words = intersect(depth, {run * run_words_, (run + joined) * run_words_});
      const int64_t offset = runs_[run].offset + (words.begin - run * run_words_) * c_.a_channel * word_;
      for (int r = 0; r < kMostTileRows; ++r) segment->rows[r] = corners.pointers[r] + offset;
      segment->first = words.begin - depth.begin;
      segment->length = words.size();
    }
    if (!interior) segment = list_edge(corners, runs, depth, segment, patch);
    tile->segment_count = segment - tile->segments;
  }
}

// Rows in the padding point at zeros, lines that are partly there at a patched copy. Segments of nothing but padding
// are left out.
Segment* RowLister::list_edge(const Corners& corners, Range runs, Range depth, Segment* segment,
                              std::byte*& patch) const {
  const auto& [images, z, y, x] = c_.axes;
  const int64_t line_runs = whole_lines_ ? 1 : x.taps, tap_words = whole_lines_ ? run_words_ / x.taps : run_words_;
  Place low = corners.places[0], high = low;
  for (int64_t r = 1; r < corners.count; ++r) {
    for (int i = 0; i < kAxes; ++i) {
      low[i] = std::min(low[i], corners.places[r][i]);
      high[i] = std::max(high[i], corners.places[r][i]);
    }
  }
  // With a large filter most runs may miss the input, so the loop starts and ends with those that can meet it.
  const auto taps = [&](int i) {
    const Axis& axis = c_.axes[i + 1];
    return Range{axis.inside(high[i], axis.dilation, axis.taps).begin,
                 axis.inside(low[i], axis.dilation, axis.taps).end};
  };
  const Range tz = taps(0), ty = taps(1);
  runs = intersect(runs, {(tz.begin * y.taps + ty.begin) * line_runs, ((tz.end - 1) * y.taps + ty.end) * line_runs});
  for (int64_t run = runs.begin; run < runs.end; ++run) {
    const auto& [run_offset, shift] = runs_[run];
    if (!whole_lines_ && (high[2] + shift[2] < 0 || low[2] + shift[2] >= x.in)) continue;
    const int64_t start = run * run_words_;
    const Range words = intersect({depth.begin - start, depth.end - start}, {0, run_words_});
    bool any = false;
    for (int64_t r = 0; r < corners.count; ++r) {
      const Place& corner = corners.places[r];
      const int64_t first = corner[2] + shift[2];
      const Range present = intersect(words, {-first * tap_words, (x.in - first) * tap_words});
      const std::byte* source = corners.pointers[r] + run_offset;
      segment->rows[r] = zeros_.data();
      if (present.size() == 0 || !z.contains(corner[0] + shift[0]) || !y.contains(corner[1] + shift[1])) continue;
      any = true;
      segment->rows[r] = source + words.begin * word_;
      if (present.size() == words.size()) continue;
      std::memset(patch, 0, words.size() * word_);
      std::memcpy(patch + (present.begin - words.begin) * word_, source + present.begin * word_,
                  present.size() * word_);
      segment->rows[r] = std::exchange(patch, patch + words.size() * word_);
    }
    segment->first = start + words.begin - depth.begin;
    segment->length = words.size();
    segment += any ? 1 : 0;
  }
  return segment;
}

}  // namespace hone::impl::cpu
