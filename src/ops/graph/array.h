// A tensor in the references of a graph's operations.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "ops/graph/element.h"

namespace hone::impl {

// A position along each axis.
using Indices = std::vector<int64_t>;

inline int64_t element_count(std::span<const int64_t> extents) {
  int64_t count = 1;
  for (const int64_t extent : extents) count *= extent;
  return count;
}

// Calls visit(index) for every index, with the last axis the fastest.
template <class Visit>
void for_each_index(std::span<const int64_t> extents, const Visit& visit) {
  Indices index(extents.size());
  for (int64_t left = element_count(extents); left > 0; --left) {
    visit(static_cast<const Indices&>(index));
    for (size_t axis = index.size(); axis-- > 0 && ++index[axis] == extents[axis];) index[axis] = 0;
  }
}

struct Array {
  Type type = Type::f32;
  std::vector<int64_t> extents = {};
  std::vector<Element> elements = {};  // With the last axis innermost.

  size_t rank() const { return extents.size(); }
  // The number of elements that the axes from `first` on span.
  int64_t count_from(size_t first) const { return element_count(std::span(extents).subspan(first)); }

  // It broadcasts: the index may have more axes, and its position along an axis of size 1 does not count.
  size_t place_of(std::span<const int64_t> index) const {
    int64_t place = 0;
    for (size_t axis = 0; axis < rank(); ++axis)
      place = place * extents[axis] + (extents[axis] == 1 ? 0 : index[index.size() - rank() + axis]);
    return size_t(place);
  }
  const Element& at(std::span<const int64_t> index) const { return elements[place_of(index)]; }
  Element& at(std::span<const int64_t> index) { return elements[place_of(index)]; }

  // Sets each element to element_at(its index).
  template <class ElementAt>
  void fill(const ElementAt& element_at) {
    size_t place = 0;
    for_each_index(extents, [&](const Indices& index) { elements[place++] = element_at(index); });
  }
};

}  // namespace hone::impl
