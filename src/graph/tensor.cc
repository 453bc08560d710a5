#include "graph/tensor.h"

#include <algorithm>

#include "graph/dims.h"

namespace hone::impl {

int64_t Tensor::elements() const {
  int64_t count = 1;
  for (const Dim& dim : dims) count *= dim.extent;
  return count;
}

int64_t Tensor::span() const { return span_of(dims); }

int64_t span_of(std::span<const Dim> dims) {
  int64_t last = 0;
  for (const Dim& dim : dims) last += (dim.extent - 1) * dim.stride;
  return std::ranges::count(dims, 0, &Dim::extent) > 0 ? 0 : last + 1;
}

bool Tensor::overlaps_itself() const {
  const std::vector<Dim> outermost_first = runs();
  int64_t covered = 1;
  for (size_t i = outermost_first.size(); i-- > 0;) {
    if (outermost_first[i].stride < covered) return true;
    covered += (outermost_first[i].extent - 1) * outermost_first[i].stride;
  }
  return false;
}

int64_t Tensor::channel_offset(int64_t channel) const {
  const int64_t lanes = dims[kLane].extent;
  if (lanes == 1) return channel * dims[kChannel].stride;
  return channel / lanes * dims[kChannel].stride + channel % lanes * dims[kLane].stride;
}

Tensor Tensor::with_lanes(int64_t lanes) const {
  if (dims[kLane].extent == lanes) return *this;
  Tensor split = *this;
  split.dims[kLane] = {lanes, dims[kChannel].stride};
  split.dims[kChannel] = {dims[kChannel].extent / lanes, dims[kChannel].stride * lanes};
  return split;
}

void append_joined(std::vector<Dim>& outer, Dim inner) {
  if (!outer.empty() && outer.back().stride == inner.extent * inner.stride) {
    outer.back() = {outer.back().extent * inner.extent, inner.stride};
  } else {
    outer.push_back(inner);
  }
}

std::vector<Dim> Tensor::runs() const { return runs_of(dims); }

std::vector<Dim> runs_of(std::span<const Dim> dims) {
  std::vector<Dim> sorted, joined;
  std::ranges::copy_if(dims, std::back_inserter(sorted), [](Dim dim) { return dim.extent > 1 && dim.stride != 0; });
  std::ranges::sort(sorted, std::greater(), &Dim::stride);
  for (const Dim& dim : sorted) append_joined(joined, dim);
  return joined;
}

}  // namespace hone::impl
