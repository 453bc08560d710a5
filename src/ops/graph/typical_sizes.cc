#include "ops/graph/typical_sizes.h"

#include <algorithm>

namespace hone::impl {
namespace {

bool is_open_ended(const NamedSize& size) { return size.most == kOpenEnd && size.least < kOpenEnd; }

// The first input that has the size as an axis tells whether it is a batch, a length, or a side of an image or a
// volume.
int64_t usual_value(const Graph& graph, const Size& size) {
  constexpr int64_t kLength = 128, kImageSide = 224, kVolumeSide = 32;
  for (const Port& port : graph.ports()) {
    const Shape& shape = graph.tensor(port.tensor).shape;
    const auto axis = std::ranges::find(shape, size);
    if (port.role != Role::input || axis == shape.end()) continue;
    if (axis == shape.begin() && shape.size() > 1) return 1;
    return shape.size() < 4 ? kLength : shape.size() == 4 ? kImageSide : kVolumeSide;
  }
  return kLength;
}

}  // namespace

bool has_open_end(const Graph& graph) { return std::ranges::any_of(graph.sizes(), is_open_ended); }

SizeValues typical_sizes(const Graph& graph) {
  const std::vector<NamedSize>& sizes = graph.sizes();
  SizeValues usual;
  usual.reserve(sizes.size());
  for (const NamedSize& size : sizes) {
    usual.push_back(is_open_ended(size) ? std::max(size.least, usual_value(graph, {size, usual.size()})) : size.most);
  }
  if (!has_open_end(graph)) return usual;
  // A size that the operations tie to others follows those, as a mask's length follows past+tokens.
  Graph tied;
  tied.adopt_sizes(graph);
  SizeValues values = usual;
  for (size_t i = 0; i < sizes.size(); ++i) {
    if (!is_open_ended(sizes[i])) continue;
    const TensorId probe = tied.add_input("", {Type::u8, {Size(sizes[i], i)}});
    values[i] = std::clamp(tied.tensor(probe).shape[0].at(usual), sizes[i].least, kOpenEnd);
  }
  return values;
}

}  // namespace hone::impl
