// Where the elements of a tensor lie in memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "graph/types.h"

namespace hone::impl {

struct Dim {
  int64_t extent = 1;
  int64_t stride = 0;  // In elements.
  bool operator==(const Dim&) const = default;
};

// Adds a dimension, or lengthens the last if it goes on from it without a gap.
void append_joined(std::vector<Dim>& outer, Dim inner);

// Every tensor has the same six logical dimensions, whatever its layout:
//   activations   n, depth, height, width, c / V, V
//   filters       k, depth, height, width, (c / groups) / V, V
//   matrices      batch, 1, 1, rows, columns, 1
//   attention     batch, 1, heads, tokens, features, 1
//   vectors       1, 1, 1, 1, length, 1
// V is the width of an interleaved layout, and otherwise 1.
struct Tensor {
  static constexpr int kRank = 6, kOuter = 0, kSpatial = 1, kRow = 3, kChannel = 4, kLane = 5;

  Type type = Type::f32;
  std::array<Dim, kRank> dims;

  int64_t elements() const;
  // Elements from the first to the last, gaps included.
  int64_t span() const;
  int64_t bytes() const { return bytes_of(type, span()); }
  int64_t channels() const { return dims[kChannel].extent * dims[kLane].extent; }
  int64_t channel_offset(int64_t channel) const;
  // The same tensor with its channels counted in runs of `lanes`. It must not be interleaved already.
  Tensor with_lanes(int64_t lanes) const;
  // The dimensions of more than one element in memory order, outermost first, with neighbours that leave no gap joined.
  std::vector<Dim> runs() const;
  // Whether some memory belongs to two elements. A matrix that a whole batch shares counts once.
  bool overlaps_itself() const;

  bool operator==(const Tensor&) const = default;
};

// Calls visit(offset, count) for each run of adjacent elements, in memory order.
template <class Visit>
void for_each_run(const Tensor& tensor, Visit&& visit) {
  if (tensor.elements() == 0) return;
  std::vector<Dim> dims = tensor.runs();
  int64_t length = 1, runs = 1;
  if (!dims.empty() && dims.back().stride == 1) {
    length = dims.back().extent;
    dims.pop_back();
  }
  for (const Dim& dim : dims) runs *= dim.extent;
  for (int64_t run = 0; run < runs; ++run) {
    int64_t offset = 0, rest = run;
    for (size_t i = dims.size(); i-- > 0; rest /= dims[i].extent) offset += rest % dims[i].extent * dims[i].stride;
    visit(offset, length);
  }
}

}  // namespace hone::impl
