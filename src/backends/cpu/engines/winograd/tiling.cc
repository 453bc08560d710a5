#include "backends/cpu/engines/winograd/tiling.h"

#include <cstring>

namespace hone::impl::cpu {

const Transform* find_transform(const Setting& setting, const Axis& axis, int64_t outputs) {
  const Transform* found = nullptr;
  if (axis.stride > 1 && axis.dilation > 1) return nullptr;
  for (const Transform& t : transforms(setting.machine.isa, setting.arithmetic)) {
    if (t.taps == axis.taps && (t.stride == axis.stride || t.taps == 1) && t.outputs <= outputs) found = &t;
  }
  return found;
}

int64_t tiles_along(const Axis& axis, int64_t outputs) {
  const int64_t each = axis.out / axis.dilation, longer = axis.out % axis.dilation;
  return longer * ceil_div(each + 1, outputs) + (axis.dilation - longer) * ceil_div(each, outputs);
}

Correlation in_words(Correlation correlation, Arithmetic arithmetic) {
  const int64_t each = elements_per_word(arithmetic);
  correlation.channels /= each;
  correlation.a_group /= each;
  for (Axis& axis : correlation.axes) axis.a_pitch /= each;
  return correlation;
}

Tiling::Tiling(const Setting& setting, const Correlation& correlation, const AxisTransforms& transforms, int64_t lanes)
    : c_(correlation), transforms_(transforms), lanes_(lanes), tiles_(c_.axes[kImage].out) {
  if (setting.arithmetic == Arithmetic::f32) {
    direct_.emplace(setting, correlation, lanes);
  } else {
    division_.emplace(uint32_t(multiple_of(transforms)));
  }
  Pitches box{};
  for (int i = kAxes - 1; i >= 0; --i) {
    const Axis& axis = c_.axes[i + 1];
    const Transform& t = *transforms[i];
    const int64_t step = axis.dilation, window = t[Stage::input].inputs;
    for (int64_t block = 0; block < axis.out; block += t.outputs * step) {
      for (int64_t first = block; first < std::min(axis.out, block + step); ++first) {
        spots_[i].push_back({first,
                             axis.position(first) * axis.a_pitch,
                             first * axis.d_pitch,
                             axis.inside(axis.position(first), step, window),
                             {0, std::min(t.outputs, ceil_div(axis.out - first, step))}});
      }
    }
    tiles_ *= std::ssize(spots_[i]);
    points_ *= t.points;
    if (t.points > 1) last_axis_ = i;
    a_pitches_[i] = step * axis.a_pitch;
    d_pitches_[i] = step * axis.d_pitch;
    all_points_[i] = {0, t.points};
    box[i] = std::max(t.points, window);
  }
  constexpr int64_t kScratchFloats = 4096, kLeastChunk = 32;
  chunk_ = std::max(kLeastChunk, kScratchFloats / volume(box) / kLeastChunk * kLeastChunk);
  // The extra line keeps the points of a line from sharing a set of the cache.
  box_pitches_ = {box[1] * (box[2] * chunk_ + 16) + 16, box[2] * chunk_ + 16, chunk_};
  box_depth_ = box[0];
}

template <class Visit>
void Tiling::for_each_tile(Range tiles, const Visit& visit) const {
  const Axis& images = c_.axes[kImage];
  std::array<int64_t, kAxes> at{};
  int64_t image = tiles.begin;
  for (int i = kAxes - 1; i >= 0; image /= std::ssize(spots_[i--])) at[i] = image % std::ssize(spots_[i]);
  for (int64_t t = 0; t < tiles.size(); ++t) {
    const Spot &z = spots_[0][at[0]], &y = spots_[1][at[1]], &x = spots_[2][at[2]];
    visit(t, Place{image,
                   {z.first, y.first, x.first},
                   image * images.a_pitch + z.a_offset + y.a_offset + x.a_offset,
                   c_.d_origin + image * images.d_pitch + z.d_offset + y.d_offset + x.d_offset,
                   {z.inputs, y.inputs, x.inputs},
                   {z.outputs, y.outputs, x.outputs}});
    int i = kAxes - 1;
    for (; i >= 0 && ++at[i] == std::ssize(spots_[i]); --i) at[i] = 0;
    if (i < 0) ++image;
  }
}

Tiling::Pitches Tiling::pitches_of(Spread spread) const {
  const int64_t line = all_points_[2].end * spread.point_pitch;
  return {all_points_[1].end * line, line, spread.point_pitch};
}

inline bool Tiling::apply(Stage stage, const float* from, Pitches pitches, Ranges present, const Ranges& kept,
                          const Target& target, int64_t length, float* scratch) const {
  _Pragma("GCC unroll 3") for (int i = kAxes - 1; i >= 0; --i) {
    const bool last = i == last_axis_;
    if (!last && transforms_[i]->points == 1) continue;
    const int outer = i == 0 ? 1 : 0, inner = i == 2 ? 1 : 2;
    const Pitches& to_pitches = last ? target.pitches : box_pitches_;
    const auto start = [&](const Pitches& p) {
      return present[outer].begin * p[outer] + present[inner].begin * p[inner];
    };
    const auto loop = [&](int axis) { return Lines::Loop{present[axis].size(), pitches[axis], to_pitches[axis]}; };
    const bool finishing = last && target.output != nullptr;
    const bool finite = (*transforms_[i])[finishing ? Stage::finish : stage].apply(
        {from + start(pitches), (last ? target.start : scratch) + start(to_pitches), pitches[i], to_pitches[i],
         present[i], loop(outer), loop(inner), length, target.output, target.offset, target.channel, kept[i].end,
         last && division_ ? &*division_ : nullptr});
    if (last) return finite;
    from = scratch;
    pitches = box_pitches_;
    present[i] = kept[i];
  }
  return true;
}

void Tiling::expand(Stage stage, const float* from, const Pitches& pitches, const Ranges& present, int64_t length,
                    Spread to, float* scratch) const {
  if (present[0].size() * present[1].size() * present[2].size() == 0) {
    for (int64_t point = 0; point < points_; ++point)
      std::memset(to.start + point * to.point_pitch, 0, length * sizeof(float));
    return;
  }
  // A last, incomplete vector is moved back to overlap the one before.
  const int64_t whole = length & -lanes_;
  for (int64_t first = 0, count = 0; first < length; first += count) {
    count = first < whole ? std::min(chunk_, whole - first) : lanes_;
    first = std::min(first, length - count);
    apply(stage, from + first, pitches, present, all_points_, {to.start + first, pitches_of(to)}, count, scratch);
  }
}

template <class SumDirectly>
void Tiling::contract(Stage stage, Spread from, const Ranges& kept, const Pitches& pitches, Range columns,
                      const Output& output, int64_t offset, int64_t channel, float* scratch,
                      const SumDirectly& sum_directly) const {
  const int64_t length = columns.size(), fused = output.plain && stage == Stage::output ? length & -lanes_ : 0;
  offset += columns.begin;
  channel += columns.begin;
  int64_t first = 0;
  for (; first < fused; first += std::min(chunk_, fused - first)) {
    const Target target{scratch, pitches, &output, offset + first, channel + first};
    if (!apply(stage, from.start + first, pitches_of(from), all_points_, kept, target, std::min(chunk_, fused - first),
               scratch))
      break;
  }
  for (; first < length; first += chunk_) {
    const int64_t count = std::min(chunk_, length - first);
    apply(stage, from.start + first, pitches_of(from), all_points_, kept, {scratch, box_pitches_},
          round_up(count, lanes_), scratch);
    if (direct_) {
      const SumBox spoiled = direct_->spoiled_part({scratch,
                                                    box_pitches_,
                                                    {kept[0].end, kept[1].end, kept[2].end},
                                                    {columns.begin + first, columns.begin + first + count}});
      if (spoiled.columns.size() > 0) sum_directly(*direct_, spoiled);
    }
    std::array<int64_t, kMostPoints> offsets{};
    for (int64_t x = 0; x < kept[2].end; ++x) offsets[x] = x * pitches[2];
    for (int64_t z = 0; z < kept[0].end; ++z) {
      for (int64_t y = 0; y < kept[1].end; ++y) {
        output.finish({scratch + z * box_pitches_[0] + y * box_pitches_[1], box_pitches_[2], kept[2].end, count,
                       offsets.data(), offset + z * pitches[0] + y * pitches[1] + first, channel + first});
      }
    }
  }
}

void Tiling::transform_inputs(const float* a, Range tiles, int64_t length, Spread to, int64_t pitch,
                              float* scratch) const {
  for_each_tile(tiles, [&](int64_t t, const Place& place) {
    expand(Stage::input, a + place.a_offset, a_pitches_, place.inputs, length, {to.start + t * pitch, to.point_pitch},
           scratch);
  });
}

void Tiling::transform_gradients(const float* d, Range tiles, int64_t length, Spread to, int64_t pitch,
                                 float* scratch) const {
  for_each_tile(tiles, [&](int64_t t, const Place& place) {
    expand(Stage::output_transposed, d + place.d_offset, d_pitches_, place.outputs, length,
           {to.start + t * pitch, to.point_pitch}, scratch);
  });
}

void Tiling::transform_filter(const float* taps, int64_t tap_pitch, int64_t length, Spread to, float* scratch) const {
  const auto& [images, z, y, x] = c_.axes;
  expand(Stage::filter, taps, {y.taps * x.taps * tap_pitch, x.taps * tap_pitch, tap_pitch},
         {{{0, z.taps}, {0, y.taps}, {0, x.taps}}}, length, to, scratch);
}

void Tiling::finish_outputs(Spread from, int64_t pitch, Range tiles, int64_t group, Range features,
                            const Operands& operands, const Output& output, float* scratch,
                            const PackedTaps* taps) const {
  for_each_tile(tiles, [&](int64_t t, const Place& place) {
    contract(Stage::output, {from.start + t * pitch, from.point_pitch}, place.outputs, d_pitches_, features, output,
             place.d_offset + group * c_.d_group, group * c_.bias_group, scratch,
             [&](const DirectSums& direct, const SumBox& box) {
               direct.sum_outputs(box, reinterpret_cast<const float*>(operands.a) + group * c_.a_group,
                                  taps != nullptr ? operands.b : operands.given_b, taps, group, place.image,
                                  place.first);
             });
  });
}

void Tiling::finish_filter(Spread from, int64_t group, int64_t feature, Range channels, const Operands& operands,
                           float* scratch) const {
  const auto& [images, z, y, x] = c_.axes;
  contract(Stage::filter_transposed, from, {{{0, z.taps}, {0, y.taps}, {0, x.taps}}}, {z.b_pitch, y.b_pitch, x.b_pitch},
           channels, operands.output, c_.b_origin + group * c_.b_group + feature * c_.b_feature, 0, scratch,
           [&](const DirectSums& direct, const SumBox& box) {
             direct.sum_filter(box, reinterpret_cast<const float*>(operands.b) + group * c_.a_group,
                               reinterpret_cast<const float*>(operands.a) + group * c_.d_group + feature);
           });
}

}  // namespace hone::impl::cpu
