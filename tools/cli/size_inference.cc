#include "tools/cli/size_inference.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/fail.h"
#include "ops/ranges.h"
#include "ops/tensors.h"
#include "tools/formats/npy.h"

namespace hone::impl::cli {
namespace {

using ArrayShape = std::vector<int64_t>;

ArrayShape as_given(const ArrayShape& shape) { return shape; }

ArrayShape without_ones(const ArrayShape& shape) {
  ArrayShape kept = shape;
  std::erase(kept, 1);
  return kept;
}

ArrayShape without_leading_ones(const ArrayShape& shape) {
  return {std::ranges::find_if(shape, [](int64_t size) { return size != 1; }), shape.end()};
}

bool has_shapes(const Problem& problem, const ArrayShapes& shapes, ArrayShape (*normalised)(const ArrayShape&)) {
  return std::ranges::all_of(
      shapes, [&](const auto& each) { return normalised(each.second) == normalised(npy_shape(problem, each.first)); });
}

// The values worth trying for one of the RuntimeSizes. The ends of its range show whether the arrays leave it open.
std::set<int64_t> values_to_try(const Problem& ranged, size_t place, const std::set<int64_t>& extents) {
  const int64_t least = ranged.least.value()[place], most = runtime_sizes(ranged)[place];
  std::set<int64_t> values{least, most};
  if (least == most) return values;
  values.insert(extents.begin(), extents.end());
  if (!ranged.is_conv() || ranged.conv.dir != Direction::dgrad || place == 0) return values;
  // A data gradient reads an array of the output's size. These are the smallest and the largest input that give it.
  const ConvShape& conv = ranged.conv;
  const int axis = int(place) - 1;
  for (const int64_t out : extents) {
    const double smallest =
        double(out - 1) * double(conv.stride[axis]) + double(conv.reach(axis) - conv.pad[axis] - conv.pad_end[axis]);
    if (smallest >= 0x1p48 || smallest + double(conv.stride[axis]) < 2) continue;
    values.insert({std::max<int64_t>(int64_t(smallest), 1), int64_t(smallest) + conv.stride[axis] - 1});
  }
  return values;
}

// Those that have the shapes, if dimensions of 1 are ignored. They may lie outside the ranges.
std::vector<Problem> fitting_problems(const Problem& ranged, const ArrayShapes& shapes) {
  const Problem smallest = at_sizes(ranged, ranged.least.value());
  std::set<int64_t> extents{1};
  for (const auto& [id, shape] : shapes) {
    const ArrayShape largest = npy_shape(ranged, id), given = without_ones(shape);
    if (given.size() > largest.size()) return {};
    const auto is_possible = [](int64_t size) { return size <= int64_t{1} << 48; };
    if (!std::ranges::all_of(given, is_possible)) return {};
    if (npy_shape(smallest, id) != largest) extents.insert(given.begin(), given.end());
  }
  std::vector<RuntimeSizes> combinations(1);
  for (size_t place = 0; place < RuntimeSizes().size(); ++place) {
    std::vector<RuntimeSizes> longer;
    for (const int64_t value : values_to_try(ranged, place, extents)) {
      for (const RuntimeSizes& each : combinations) longer.emplace_back(each)[place] = value;
    }
    combinations = std::move(longer);
  }
  std::vector<Problem> fitting;
  for (const RuntimeSizes& sizes : combinations) {
    try {
      Problem problem = at_sizes(ranged, sizes);
      if (has_shapes(problem, shapes, without_ones)) fitting.push_back(std::move(problem));
    } catch (const Error&) {
      continue;  // No problem has these sizes.
    }
  }
  return fitting;
}

// Does nothing if that would leave none.
template <class Predicate>
void prefer(std::vector<Problem>& problems, Predicate is_preferred) {
  if (std::ranges::any_of(problems, is_preferred))
    std::erase_if(problems, [&](const Problem& each) { return !is_preferred(each); });
}

}  // namespace

Problem at_size_of_arrays(const Problem& ranged, const ArrayShapes& shapes) {
  const std::string ranges = sizes_text(ranged, ranged);
  std::vector<Problem> fitting = fitting_problems(ranged, shapes);
  if (fitting.empty()) {
    std::vector<std::string> given;
    given.reserve(shapes.size());
    for (const auto& [id, shape] : shapes)
      given.push_back(fmt::format("{} has ({})", uid_name(id), fmt::join(shape, ", ")));
    invalid("the files fit no size of {}: {}", ranges, printable(fmt::to_string(fmt::join(given, ", ")), 400));
  }
  prefer(fitting, [&](const Problem& each) { return covers(ranged, each); });
  // A file may leave out dimensions of 1, but where it has them, they tell 3x1 from 1x3.
  for (const auto& array : shapes) {
    for (const auto normalised : {as_given, without_leading_ones})
      prefer(fitting, [&](const Problem& each) { return has_shapes(each, {array}, normalised); });
  }
  const std::string first = sizes_text(ranged, fitting.front());
  if (!covers(ranged, fitting.front())) invalid("the files have {}, which lies outside {}", first, ranges);
  if (fitting.size() > 1) {
    invalid("the files fit both {} and {}; give the size with --set, or with --dim for a model", first,
            sizes_text(ranged, fitting.back()));
  }
  return fitting.front();
}

}  // namespace hone::impl::cli
