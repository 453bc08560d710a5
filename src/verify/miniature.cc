#include "verify/miniature.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

#include "verify/tensor_lines.h"

namespace hone::impl {
namespace {

bool is_prime(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

// In multiply-adds. The reference gathers each element of A anew for each block of columns, at the cost of about 32.
double reference_cost(const Problem& p) {
  const int64_t columns =
      !p.is_conv() ? p.gemm.n : (p.conv.dir == Direction::fprop ? p.conv.k : p.conv.c) / p.conv.groups;
  return p.flops() / 2 * (1 + 32 / double(std::max<int64_t>(columns, 1)));
}

template <class Word>
void gather(std::byte* to, const std::vector<int64_t>& places, const std::byte* from,
            const std::vector<int64_t>& sources) {
  const int64_t* source = sources.data();
  for (const int64_t place : places)
    std::memcpy(to + place * sizeof(Word), from + *source++ * sizeof(Word), sizeof(Word));
}

}  // namespace

bool Miniature::is_worthwhile(const Problem& problem) {
  constexpr double kLongReference = 1e9;  // About a tenth of a second.
  return reference_cost(problem) >= kLongReference && exists_for(problem) &&
         Miniature(problem, 0).problem().flops() < problem.flops() / 2;
}

bool Miniature::exists_for(const Problem& problem) {
  return problem.flops() > 0 && !problem.reduce && !tensor_of(problem, uid::a).overlaps_itself() &&
         !tensor_of(problem, uid::b).overlaps_itself();
}

Miniature::Miniature(Problem large, int order) : large_(std::move(large)), small_(large_), order_(order) {
  small_.lda = small_.ldb = small_.ldd = kDense;
  small_.is_conv() ? shrink_convolution() : shrink_product();
  dimensions_[uid::c] = dimensions_[uid::pre_act] = dimensions_[uid::d];
  dimensions_[uid::bias].channel = dimensions_[uid::scale].channel = dimensions_[uid::d].channel;
}

Miniature::Axis Miniature::shortened(int64_t size) {
  auto period = int64_t(std::ceil(std::sqrt(double(size))));
  while (!is_prime(period)) ++period;
  return {size, std::min(period, size)};
}

void Miniature::shrink_convolution() {
  ConvShape& s = small_.conv;
  const auto unless_summed = [&](int64_t size, Direction sums) { return s.dir == sums ? kept(size) : shortened(size); };
  const Axis images = unless_summed(s.n, Direction::wgrad), groups = shortened(s.groups);
  const Axis channels = unless_summed(s.c / s.groups, Direction::fprop);
  const Axis features = unless_summed(s.k / s.groups, Direction::dgrad);
  const Dimensions x{{images}, {kept(s.in.back())}, {groups, channels}};
  const Dimensions w{{groups, features}, {kept(s.filter.back())}, {channels}};
  const Dimensions y{{images}, {kept(s.out().back())}, {groups, features}};
  dimensions_[uid::a] = s.dir == Direction::fprop ? x : y;
  dimensions_[uid::b] = s.dir == Direction::wgrad ? x : w;
  dimensions_[uid::d] = s.dir == Direction::fprop ? y : s.dir == Direction::dgrad ? x : w;
  s.n = images.period;
  s.groups = groups.period;
  s.c = groups.period * channels.period;
  s.k = groups.period * features.period;
  s.layout = Layout::nhwc;
}

void Miniature::shrink_product() {
  GemmShape& s = small_.gemm;
  const Axis batch = shortened(s.batch), m = shortened(s.m), n = shortened(s.n), k = kept(s.k);
  dimensions_[uid::a] = {{batch}, {m}, {k}};
  dimensions_[uid::b] = {{batch}, {k}, {n}};
  dimensions_[uid::d] = {{batch}, {m}, {n}};
  s = {.batch = batch.period,
       .m = m.period,
       .n = n.period,
       .k = s.k,
       .stride_a = s.stride_a == 0 ? 0 : kDense,
       .stride_b = s.stride_b == 0 ? 0 : kDense};
}

int64_t Miniature::index_in_miniature(const Dimension& dimension, int64_t index) const {
  const auto along = [&](const Axis& axis, int64_t i) { return (i + order_ * (i / axis.period)) % axis.period; };
  const auto& [major, minor] = dimension;
  return along(major, index / minor.size) * minor.period + along(minor, index % minor.size);
}

void Miniature::expand(int64_t id, const std::byte* small, std::byte* large, const Device& device) const {
  const Tensor target = tensor_of(large_, id), source = tensor_of(small_, id);
  const Dimensions& dimensions = dimensions_[id];
  std::vector<int64_t> places(target.channels()), sources(places.size());
  for (int64_t j = 0; j < std::ssize(places); ++j) {
    places[j] = target.channel_offset(j);
    sources[j] = source.channel_offset(index_in_miniature(dimensions.channel, j));
  }
  const Type type = target.type;
  const int64_t parts = info(type).parts, width = bits(type);
  for_each_line(target, device, [&](const Point& line) {
    const int64_t to = offset_of(target, line.outer, line.at);
    const int64_t from = offset_of(source, index_in_miniature(dimensions.outer, line.outer),
                                   {line.at[0], line.at[1], index_in_miniature(dimensions.row, line.at[2])});
    if (width == 32) return gather<uint32_t>(large + 4 * to, places, small + 4 * from, sources);
    if (width == 16) return gather<uint16_t>(large + 2 * to, places, small + 2 * from, sources);
    if (width == 8) return gather<uint8_t>(large + to, places, small + from, sources);
    for (size_t j = 0; j < places.size(); ++j) {
      for (int64_t i = 0; i < parts; ++i)
        store_part(type, large, (to + places[j]) * parts + i, load_part(type, small, (from + sources[j]) * parts + i));
    }
  });
}

}  // namespace hone::impl
