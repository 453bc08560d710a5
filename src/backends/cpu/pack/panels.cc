#include "backends/cpu/pack/panels.h"

#include <cstring>

namespace hone::impl::cpu {
namespace {

// Rows of B that are read side by side: few enough for the hardware to prefetch each as a stream.
constexpr int64_t kRowsAtOnce = 8;

// Element by element, for the layouts that no vector move fits. Pitches are in elements.
template <class T>
void interleave(const Move& move, int64_t column_pitch, int64_t per_word) {
  for (int64_t r = 0; r < move.rows * per_word; ++r) {
    const T* from = static_cast<const T*>(move.from) + r * move.from_pitch;
    T* to = static_cast<T*>(move.to) + r / per_word * move.to_pitch + r % per_word;
    for (int64_t j = 0; j < move.columns; ++j) to[j * per_word] = from[j * column_pitch];
  }
}

void zero_rows(std::byte* to, int64_t pitch, int64_t rows, int64_t bytes) {
  for (int64_t r = 0; r < rows; ++r) std::memset(to + r * pitch, 0, bytes);
}

}  // namespace

PanelPacker::PanelPacker(const Correlation& correlation, Arithmetic arithmetic, Isa isa, int64_t lanes, int64_t nr,
                         int64_t spare_words)
    : c_(correlation),
      movers_(movers(isa)),
      word_(word_bytes(arithmetic)),
      per_word_(elements_per_word(arithmetic)),
      element_(element_bytes(arithmetic)),
      lanes_(lanes),
      nr_(nr),
      spare_words_(spare_words) {}

template <class Visit>
void PanelPacker::for_each_panel(Range columns, int64_t depth, std::byte* to, const Visit& visit) const {
  for (int64_t j = columns.begin; j < columns.end; j += nr_, to += (depth + spare_words_) * nr_ * word_) {
    const int64_t count = std::min(nr_, columns.end - j);
    visit(Panel{{j, j + count}, to, (count == nr_ ? count : round_up(count, lanes_)) * word_});
  }
}

void PanelPacker::pack(const std::byte* b, int64_t group, Range depth, Range columns, std::byte* to) const {
  for_each_panel(columns, depth.size(), to, [&](const Panel& panel) {
    if (panel.columns.size() * word_ < panel.pitch) std::memset(panel.start, 0, depth.size() * panel.pitch);
  });
  b += group * c_.b_group * element_;
  if (c_.is_filter_gradient() && !c_.forward->flat()) return pack_windows(b, depth, columns, to);
  pack_filter(b, depth, columns, to);
}

void PanelPacker::pack_column(const std::byte* b, int64_t group, int64_t column, std::byte* to) const {
  for (int64_t tap = 0; tap < c_.taps(); ++tap, to += c_.channels * word_) {
    const std::byte* from = b + (group * c_.b_group + c_.b_offset(tap) + column * c_.b_feature) * word_;
    if (c_.b_channel == 1) {
      std::memcpy(to, from, c_.channels * word_);
    } else {
      movers_.transpose({from, c_.b_channel * word_, to, 0, c_.channels, 1}, word_);
    }
  }
}

void PanelPacker::pack_words(const std::byte* from, int64_t words, const Panel& panel, int64_t row) const {
  from += panel.columns.begin * c_.b_feature * element_;
  std::byte* to = panel.start + row * panel.pitch;
  const int64_t columns = panel.columns.size();
  if (c_.b_feature == 1 && per_word_ == 1) {
    return movers_.copy({from, c_.b_channel * word_, to, panel.pitch, words, columns * word_});
  }
  if (c_.b_channel == 1)
    return movers_.transpose({from, c_.b_feature * element_, to, panel.pitch, columns, words}, word_);
  const Move move{from, c_.b_channel, to, panel.pitch / element_, words, columns};
  element_ == 1 ? interleave<uint8_t>(move, c_.b_feature, per_word_)
                : interleave<uint16_t>(move, c_.b_feature, per_word_);
}

void PanelPacker::pack_filter(const std::byte* b, Range depth, Range columns, std::byte* to) const {
  const int64_t tap_words = c_.channels / per_word_;
  const int64_t most = c_.b_channel == 1 || columns.size() <= nr_ ? tap_words : kRowsAtOnce;
  for (int64_t tap = depth.begin / tap_words; tap * tap_words < depth.end; ++tap) {
    const Range words = intersect(depth, {tap * tap_words, (tap + 1) * tap_words});
    const std::byte* tap_start = b + c_.b_offset(tap) * element_;
    for (int64_t word = words.begin; word < words.end; word += most) {
      const std::byte* from = tap_start + (word - tap * tap_words) * c_.b_channel * word_;
      for_each_panel(columns, depth.size(), to, [&](const Panel& panel) {
        pack_words(from, std::min(most, words.end - word), panel, word - depth.begin);
      });
    }
  }
}

// Works through the pixels a line at a time, and through each panel a tap at a time. Neighbouring taps of a line whose
// channels follow each other in both places are copied as one.
void PanelPacker::pack_windows(const std::byte* x, Range pixels, Range columns, std::byte* to) const {
  const Correlation& f = *c_.forward;
  const Axis& width = f.axes[kX];
  const bool flipped = f.b_origin != 0;
  const bool adjacent = !flipped && width.dilation == 1 && width.a_pitch == f.channels;
  const int64_t pixel_pitch = width.stride * width.a_pitch * word_;
  for (int64_t pixel = pixels.begin; pixel < pixels.end;) {
    const std::array<int64_t, Correlation::kRank> at = f.place(pixel);
    const Range line{at[kX], std::min(f.axes[3].out, at[kX] + pixels.end - pixel)};
    for_each_panel(columns, pixels.size(), to, [&](const Panel& panel) {
      const auto& [n, d, h, w] = f.axes;
      for (int64_t column = panel.columns.begin, count = 0; column < panel.columns.end; column += count) {
        const int64_t stored = column / f.channels, channel = column % f.channels;
        const int64_t tap = flipped ? f.taps() - 1 - stored : stored, tx = tap % w.taps, row = tap / w.taps;
        const int64_t z = d.position(at[1], row / h.taps), y = h.position(at[2], row % h.taps);
        count = std::min(panel.columns.end - column, (adjacent ? w.taps - tx : 1) * f.channels - channel);
        const int64_t first =
            at[0] * n.a_pitch + z * d.a_pitch + y * h.a_pitch + w.position(0, tx) * w.a_pitch + channel;
        std::byte* target =
            panel.start + (pixel - pixels.begin - line.begin) * panel.pitch + (column - panel.columns.begin) * word_;
        Range whole = intersect(line, w.outputs_inside(tx));
        if (count > f.channels - channel)
          whole = intersect(whole, w.outputs_inside(tx + (channel + count - 1) / f.channels));
        const bool present = d.contains(z) && h.contains(y);
        if (!present || whole.size() == 0) whole = {line.begin, line.begin};
        movers_.copy({x + first * word_ + whole.begin * pixel_pitch, pixel_pitch, target + whole.begin * panel.pitch,
                      panel.pitch, whole.size(), count * word_});
        for (const Range edge : {Range{line.begin, whole.begin}, Range{whole.end, line.end}}) {
          zero_rows(target + edge.begin * panel.pitch, panel.pitch, edge.size(), count * word_);
          for (int64_t o = edge.begin; o < edge.end && present && adjacent; ++o) {
            const int64_t start = w.position(o, tx) * f.channels + channel;
            const Range part = intersect({0, count}, {-start, w.in * f.channels - start});
            if (part.size() == 0) continue;
            std::memcpy(target + o * panel.pitch + part.begin * word_,
                        x + (first + part.begin) * word_ + o * pixel_pitch, part.size() * word_);
          }
        }
      }
    });
    pixel += line.size();
  }
}

}  // namespace hone::impl::cpu
