// Each named size starts with its whole range, which every axis that depends on it narrows by bisection. That assumes
// an axis only to rise or only to fall with each size. The result is checked, so one that does neither can at worst
// be refused.
#include "api/size_finder.h"

#include <algorithm>

#include "base/fail.h"
#include "base/words.h"

namespace hone::impl {
namespace {

// The first value from `least` to `most` for which `holds` is true, as it then is for all that follow; else most + 1.
template <class Predicate>
int64_t first_that(int64_t least, int64_t most, const Predicate& holds) {
  while (least <= most) {
    const int64_t middle = least + (most - least) / 2;
    holds(middle) ? most = middle - 1 : least = middle + 1;
  }
  return least;
}

// At an open end, an extent can be beyond any number.
int64_t saturated_at(const Size& extent, const SizeValues& values) try {
  return extent.at(values);
} catch (const Error&) {
  return INT64_MAX;
}

class SizeFinder {
 public:
  explicit SizeFinder(const Graph& graph) : graph_(graph) {
    for (const NamedSize& size : graph.sizes()) {
      least_.push_back(size.least);
      most_.push_back(size.most);
    }
  }

  void narrow(const BoundShape& given) {
    const Shape& shape = shape_of(given);
    if (shape.size() != given.shape.size()) refuse(given);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis].fixed() ? shape[axis].fixed() != given.shape[axis] : !narrow(shape[axis], given.shape[axis]))
        refuse(given);
    }
  }

  void check(const BoundShape& given) const {
    if (evaluate(shape_of(given), least_) != given.shape) refuse(given);
  }

  bool is_settled() const { return least_ == most_; }
  const SizeValues& values() const { return least_; }

  // "batch=1..32 tokens=77", for the sizes with an index that `listed` accepts.
  template <class Predicate>
  std::string ranges_text(const Predicate& listed) const {
    std::string text;
    for (size_t i = 0; i < least_.size(); ++i) {
      if (!listed(i)) continue;
      text += fmt::format(" {}={}", graph_.sizes()[i].name, size_text(least_[i], most_[i]));
    }
    return text;
  }
  std::string open_text() const {
    return ranges_text([&](size_t i) { return least_[i] != most_[i]; });
  }

 private:
  const Shape& shape_of(const BoundShape& given) const {
    const Port* port = graph_.find_port(given.uid);
    if (port == nullptr) invalid("the graph has no tensor with the uid {}", given.uid);
    return graph_.tensor(port->tensor).shape;
  }

  [[noreturn]] void refuse(const BoundShape& given) const {
    const Shape& shape = shape_of(given);
    invalid("{}: its shape is ({}), expected ({}){}", printable(graph_.find_port(given.uid)->name),
            fmt::join(given.shape, ","), shape_text(shape),
            is_fixed(shape) ? "" : " with" + ranges_text([](size_t) { return true; }));
  }

  // Returns false if no values give the extent.
  bool narrow(const Size& extent, int64_t given) {
    // The corners of the ranges at which the extent is lowest and highest.
    SizeValues low = least_, high = most_;
    for (size_t i = 0; i < low.size(); ++i) {
      if (with(extent, least_, i, most_[i]) < extent.at(least_)) std::swap(low[i], high[i]);
    }
    if (given < extent.at(low) || given > saturated_at(extent, high)) return false;
    for (size_t i = 0; i < low.size(); ++i) {
      const bool rises = low[i] <= high[i];
      const auto too_low = [&](int64_t value) { return with(extent, high, i, value) < given; };
      const auto too_high = [&](int64_t value) { return with(extent, low, i, value) > given; };
      const int64_t first =
          first_that(least_[i], most_[i], [&](int64_t v) { return !(rises ? too_low(v) : too_high(v)); });
      const int64_t end = first_that(first, most_[i], [&](int64_t v) { return rises ? too_high(v) : too_low(v); });
      if (first == end) return false;
      least_[i] = first;
      most_[i] = end - 1;
    }
    return true;
  }

  static int64_t with(const Size& extent, SizeValues values, size_t index, int64_t value) {
    values[index] = value;
    return saturated_at(extent, values);
  }

  const Graph& graph_;
  SizeValues least_, most_;
};

}  // namespace

SizeValues find_sizes(const Graph& graph, std::span<const BoundShape> shapes) {
  SizeFinder finder(graph);
  // A size that one round settles can settle another in the next, as `past` does in past+tokens.
  for (size_t round = 0; round <= graph.sizes().size() && (round == 0 || !finder.is_settled()); ++round) {
    for (const BoundShape& given : shapes) finder.narrow(given);
  }
  if (!finder.is_settled()) invalid("the shapes do not tell which of{} is meant; call reshape", finder.open_text());
  for (const BoundShape& given : shapes) finder.check(given);
  return finder.values();
}

}  // namespace hone::impl
