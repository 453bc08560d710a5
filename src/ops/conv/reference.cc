// The reference's sums for a convolution and its two gradients.
#include <algorithm>
#include <span>
#include <vector>

#include "base/integers.h"
#include "ops/conv/conv.h"
#include "ops/point.h"
#include "ops/reference_sums.h"

namespace hone::impl {
namespace {

// The positions along one axis of D whose sums use the same filter taps. In a forward convolution those are all the
// positions. In a data gradient they are the positions that have the same remainder modulo the stride: one phase.
// The i-th of them is position first + i * spacing of D, and a tap multiplies position i * step + shift of A for it.
struct Walk {
  struct Tap {
    int64_t index, shift;
  };

  int64_t count, first, spacing, step;
  std::vector<Tap> taps = {};
};

class ConvSums {
 public:
  explicit ConvSums(const ReferenceSums& reference) : reference_(reference) {}

  void run() const {
    if (s_.dir == Direction::wgrad) {  // One matrix for each group and tap.
      reference_.for_each_block(
          s_.groups * volume(s_.filter), s_.k / s_.groups, s_.c / s_.groups,
          [&](int64_t matrix, Range rows, Range columns) { filter_gradient(matrix, rows, columns); });
    } else {  // One matrix for each group and phase. The first phase has the most rows.
      const int64_t most_rows = s_.n * walk(0, 0).count * walk(1, 0).count * walk(2, 0).count;
      reference_.for_each_block(s_.groups * volume(phases()), most_rows, reference_.problem.channels() / s_.groups,
                                [&](int64_t matrix, Range rows, Range columns) { convolution(matrix, rows, columns); });
    }
  }

 private:
  // For output position i, the tap multiplies input position i * stride + shift_of(axis, tap).
  int64_t shift_of(int axis, int64_t tap) const {
    return (s_.flip ? s_.filter[axis] - 1 - tap : tap) * s_.dilation[axis] - s_.pad[axis];
  }

  bool find_input(const Spatial& output, const Spatial& shift, Spatial& input) const {
    for (int i = kAxes - 1; i >= 0; --i) {
      input[i] = output[i] * s_.stride[i] + shift[i];
      if (input[i] < 0 || input[i] >= s_.in[i]) return false;
    }
    return true;
  }

  Spatial phases() const {
    Spatial counts{1, 1, 1};
    for (int i = 0; i < kAxes && s_.dir == Direction::dgrad; ++i) counts[i] = std::min(s_.stride[i], s_.in[i]);
    return counts;
  }

  Walk walk(int axis, int64_t phase) const {
    const bool forward = s_.dir == Direction::fprop;
    const int64_t stride = s_.stride[axis];
    Walk own =
        forward ? Walk{s_.out()[axis], 0, 1, stride} : Walk{ceil_div(s_.in[axis] - phase, stride), phase, stride, 1};
    for (int64_t tap = 0; tap < s_.filter[axis]; ++tap) {
      const int64_t shift = shift_of(axis, tap);
      if (forward || (phase - shift) % stride == 0)
        own.taps.push_back({tap, forward ? shift : (phase - shift) / stride});
    }
    return own;
  }

  // Forward, or one phase of the gradient of the data.
  void convolution(int64_t matrix, Range rows, Range columns) const {
    const auto [group, phase] = point_of(matrix, phases());
    const std::array<Walk, kAxes> walks{walk(0, phase[0]), walk(1, phase[1]), walk(2, phase[2])};
    const Spatial counts{walks[0].count, walks[1].count, walks[2].count};
    rows = intersect(rows, {0, s_.n * volume(counts)});
    if (rows.size() == 0) return;
    const bool forward = s_.dir == Direction::fprop;
    const int64_t channels = s_.c / s_.groups, features = s_.k / s_.groups, first_feature = group * features;
    const auto feature = [&](int64_t k) { return (first_feature + k) * b_.dims[Tensor::kOuter].stride; };
    BlockSums sums =
        reference_.start_block(rows, columns, [&](int64_t j) { return forward ? feature(j) : b_.channel_offset(j); });
    std::vector<BlockSums::Term> terms_of_a_tap(forward ? channels : features);
    for (int64_t i = 0, count = std::ssize(terms_of_a_tap); i < count; ++i)
      terms_of_a_tap[i] = {a_.channel_offset(group * count + i), forward ? b_.channel_offset(i) : feature(i)};
    std::vector<Point> sources, targets;
    for (int64_t r = rows.begin; r < rows.end; ++r) {
      Point source = point_of(r, counts), target = source;
      for (int i = 0; i < kAxes; ++i) {
        source.at[i] *= walks[i].step;
        target.at[i] = walks[i].first + target.at[i] * walks[i].spacing;
      }
      sources.push_back(source);
      targets.push_back(target);
    }
    add_taps(sums, walks, sources, terms_of_a_tap);
    const int64_t first = group * (forward ? features : channels);
    reference_.finish(sums, {0, rows.size()}, {first + columns.begin, first + columns.end},
                      [&](int64_t r) { return offset_of(d_, targets[r].outer, targets[r].at); });
  }

  // Taps that miss the padding in every row of the block are added in one call, which keeps a long filter with few
  // channels quick. Each other tap is added by itself, to the rows for which it lies inside A.
  void add_taps(BlockSums& sums, const std::array<Walk, kAxes>& walks, std::span<const Point> sources,
                std::span<const BlockSums::Term> terms_of_a_tap) const {
    std::vector<BlockSums::Row> all_rows, some_rows;
    Spatial lowest = sources.front().at, highest = lowest;
    for (const Point& source : sources) {
      all_rows.push_back({std::ssize(all_rows), offset_of(a_, source.outer, source.at)});
      for (int i = 0; i < kAxes; ++i)
        lowest[i] = std::min(lowest[i], source.at[i]), highest[i] = std::max(highest[i], source.at[i]);
    }
    const Spatial counts{std::ssize(walks[0].taps), std::ssize(walks[1].taps), std::ssize(walks[2].taps)};
    std::vector<BlockSums::Term> for_all, for_some;
    for (int64_t number = 0; number < volume(counts); ++number) {
      Spatial tap = point_of(number, counts).at, shift{};
      for (int i = 0; i < kAxes; ++i) shift[i] = walks[i].taps[tap[i]].shift, tap[i] = walks[i].taps[tap[i]].index;
      const auto is_inside = [&](const Spatial& at) {
        bool inside = true;
        for (int i = 0; i < kAxes; ++i)
          inside &= Range{0, a_.dims[Tensor::kSpatial + i].extent}.contains(at[i] + shift[i]);
        return inside;
      };
      std::vector<BlockSums::Term>& terms = is_inside(lowest) && is_inside(highest) ? for_all : for_some;
      for (const auto& [a, b] : terms_of_a_tap)
        terms.push_back({a + offset_of(a_, 0, shift), b + offset_of(b_, 0, tap)});
      if (for_all.size() >= ReferenceSums::kTermsAtOnce) reference_.add(sums, all_rows, for_all);
      if (for_some.empty()) continue;
      some_rows.clear();
      for (const BlockSums::Row& row : all_rows) {
        if (is_inside(sources[row.index].at)) some_rows.push_back(row);
      }
      reference_.add(sums, some_rows, for_some);
    }
    reference_.add(sums, all_rows, for_all);
  }

  void filter_gradient(int64_t matrix, Range rows, Range columns) const {
    const Point tap = point_of(matrix, s_.filter);
    const int64_t first_channel = tap.outer * (s_.c / s_.groups), first_feature = tap.outer * (s_.k / s_.groups);
    BlockSums sums =
        reference_.start_block(rows, columns, [&](int64_t j) { return b_.channel_offset(first_channel + j); });
    std::vector<BlockSums::Row> listed;
    for (int64_t r = rows.begin; r < rows.end; ++r)
      listed.push_back({r - rows.begin, a_.channel_offset(first_feature + r)});
    const Spatial out = s_.out(), shift{shift_of(0, tap.at[0]), shift_of(1, tap.at[1]), shift_of(2, tap.at[2])};
    std::vector<BlockSums::Term> terms;
    for (int64_t pixel = 0, pixels = s_.n * volume(out); pixel < pixels; ++pixel) {
      const Point output = point_of(pixel, out);
      if (Spatial input; find_input(output.at, shift, input)) {
        terms.push_back({offset_of(a_, output.outer, output.at), offset_of(b_, output.outer, input)});
      }
      if (terms.size() == ReferenceSums::kTermsAtOnce || pixel + 1 == pixels) reference_.add(sums, listed, terms);
    }
    reference_.finish(sums, rows, columns, [&](int64_t r) { return offset_of(d_, first_feature + r, tap.at); });
  }

  const ReferenceSums& reference_;
  const ConvShape& s_ = reference_.problem.conv;
  const Tensor a_ = reference_.a, b_ = reference_.b, d_ = reference_.d;
};

}  // namespace

void ConvDefinition::compute_sums(const ReferenceSums& reference) const { ConvSums(reference).run(); }

}  // namespace hone::impl
