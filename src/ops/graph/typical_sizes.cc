#include "ops/graph/typical_sizes.h"

#include <algorithm>

#include "base/fail.h"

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

// The lengths and sides are multiplied by `scale`. A size that the operations tie to others follows those, as a mask's
// length follows past+tokens.
SizeValues usual_values(const Graph& graph, double scale) {
  const std::vector<NamedSize>& sizes = graph.sizes();
  SizeValues usual(sizes.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    const int64_t value = is_open_ended(sizes[i]) ? usual_value(graph, {sizes[i], i}) : sizes[i].most;
    usual[i] = std::max(sizes[i].least, is_open_ended(sizes[i]) && value > 1 ? int64_t(double(value) * scale) : value);
  }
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

bool accepts_sizes(const Graph& graph, const SizeValues& values) try {
  graph.require_valid(values);
  return true;
} catch (const Error&) {
  return false;
}

}  // namespace

bool has_open_end(const Graph& graph) { return std::ranges::any_of(graph.sizes(), is_open_ended); }

SizeValues typical_sizes(const Graph& graph) {
  if (!has_open_end(graph)) {
    SizeValues upper_ends(graph.sizes().size());
    std::ranges::transform(graph.sizes(), upper_ends.begin(), &NamedSize::most);
    return upper_ends;
  }
  // A short table of positions needs less, and sound, which comes as samples, needs much more.
  for (const double scale : {1.0, 0.5, 0.125, 128.0}) {
    if (SizeValues values = usual_values(graph, scale); accepts_sizes(graph, values)) return values;
  }
  return usual_values(graph, 1);
}

}  // namespace hone::impl
