#include "verify/miniature.h"

#include <algorithm>
#include <cstring>
#include <utility>
#include <vector>

#include "ops/product.h"
#include "ops/tensor_lines.h"
#include "verify/host_threads.h"

namespace hone::impl {
namespace {

// In multiply-adds. The reference gathers each element of A again for each block of columns, which costs as much as
// about 32 of them.
double reference_cost(const Problem& p) {
  const int64_t columns = definition_of(p).as_product()->sum_layout(p).columns;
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
  return exists_for(problem) && reference_cost(problem) >= kLongReference &&
         Miniature(problem, 0).problem().flops() < problem.flops() / 2;
}

bool Miniature::exists_for(const Problem& problem) {
  return problem.is_product() && problem.flops() > 0 && !problem.reduce &&
         !tensor_of(problem, uid::a).overlaps_itself() && !tensor_of(problem, uid::b).overlaps_itself();
}

Miniature::Miniature(Problem large, int order) : large_(std::move(large)), small_(large_), order_(order) {
  small_.lda = small_.ldb = small_.ldd = kDense;
  const Repetitions operands = definition_of(small_).as_product()->shrink(small_);
  repetitions_[uid::a] = operands.a;
  repetitions_[uid::b] = operands.b;
  repetitions_[uid::c] = repetitions_[uid::d] = repetitions_[uid::pre_act] = operands.d;
  repetitions_[uid::group_scale] = repetitions_[uid::group_offset] = operands.groups;
  repetitions_[uid::bias].channel = repetitions_[uid::scale].channel = operands.d.channel;
}

// Each repeat of an axis is rotated by `order_` more places than the repeat before it.
int64_t Miniature::index_in_miniature(const RepeatedDim& dimension, int64_t index) const {
  const auto along = [&](const RepeatedAxis& axis, int64_t i) {
    return (i + order_ * (i / axis.period)) % axis.period;
  };
  const auto& [major, minor] = dimension;
  return along(major, index / minor.size) * minor.period + along(minor, index % minor.size);
}

void Miniature::expand(int64_t id, const std::byte* small, std::byte* large, const Device& device) const {
  const Tensor target = tensor_of(large_, id), source = tensor_of(small_, id);
  const Repetition& repetition = repetitions_[id];
  std::vector<int64_t> places(target.channels()), sources(places.size());
  for (int64_t j = 0; j < std::ssize(places); ++j) {
    places[j] = target.channel_offset(j);
    sources[j] = source.channel_offset(index_in_miniature(repetition.channel, j));
  }
  const Type type = target.type;
  const int64_t parts = info(type).parts, width = bits(type);
  for_each_line(target, host_threads_of(device), [&](const Point& line) {
    const int64_t to = offset_of(target, line.outer, line.at);
    const int64_t from = offset_of(source, index_in_miniature(repetition.outer, line.outer),
                                   {line.at[0], line.at[1], index_in_miniature(repetition.row, line.at[2])});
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
