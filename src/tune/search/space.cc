#include "tune/search/space.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/fail.h"
#include "base/percent.h"
#include "base/words.h"
#include "tune/search/diagram.h"

namespace hone::impl {
namespace {

std::string escaped(std::string_view text) { return percent_encoded(text, " ,="); }

std::vector<size_t> all_below(size_t count) {
  std::vector<size_t> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

// For each dimension, the first of those that conditions tie it to.
std::vector<size_t> leaders_of(size_t dimensions, const std::vector<Condition>& conditions) {
  std::vector<size_t> leaders = all_below(dimensions);
  for (const Condition& condition : conditions) {
    for (const size_t used : condition.uses) {
      const size_t one = leaders.at(used), other = leaders[condition.uses.front()];
      std::ranges::replace(leaders, std::max(one, other), std::min(one, other));
    }
  }
  return leaders;
}

}  // namespace

std::string text_of(const Value& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "1" : "0";
  if (const auto* whole = std::get_if<int64_t>(&value)) return std::to_string(*whole);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  const std::string real = fmt::format("{}", std::get<double>(value));
  return real.find_first_not_of("-0123456789") == std::string::npos ? real + ".0" : real;
}

Space::Space(std::vector<Dimension> dimensions) : dimensions_(std::move(dimensions)) {
  std::set<std::string_view> names;
  for (const auto& [name, values] : dimensions_) {
    if (!names.insert(name).second) invalid("two knobs are named '{}'", printable(name));
    if (values.empty()) invalid("the space is empty: the knob '{}' has no values", printable(name));
    std::set<std::string> texts;
    for (const Value& each : values) {
      if (!texts.insert(text_of(each)).second)
        invalid("the knob '{}' has the value {} twice", printable(name), printable(text_of(each)));
    }
  }
}

Space::Space(std::vector<Dimension> dimensions, std::vector<Condition> conditions) : Space(std::move(dimensions)) {
  const std::vector<size_t> leaders = leaders_of(dimensions_.size(), conditions);
  std::vector<std::vector<size_t>> members(leaders.size());
  for (size_t dimension = 0; dimension < leaders.size(); ++dimension) members[leaders[dimension]].push_back(dimension);
  std::vector<std::vector<Condition>> ties(leaders.size());
  for (Condition& condition : conditions) {
    if (!condition.uses.empty()) {
      ties[leaders[condition.uses.front()]].push_back(std::move(condition));
    } else if (!condition.holds(Point(leaders.size()))) {
      invalid("the space is empty: the condition '{}' never holds", printable(condition.text, 400));
    }
  }
  for (size_t leader = 0; leader < leaders.size(); ++leader) {
    if (!members[leader].empty()) clusters_.push_back(conditioned_cluster(dimensions_, members[leader], ties[leader]));
  }
}

Space Space::of_points(std::vector<Dimension> dimensions, std::vector<Point> points) {
  if (points.empty()) invalid("the space is empty: it lists no configuration");
  Space space(std::move(dimensions));
  space.clusters_ = {diagram_of_rows(all_below(space.dimensions_.size()), std::move(points))};
  return space;
}

bool Space::admits(const Point& point) const {
  return std::ranges::equal(
             point, dimensions_,
             [](uint32_t place, const Dimension& dimension) { return place < dimension.values.size(); }) &&
         std::ranges::all_of(clusters_, [&](const auto& cluster) { return cluster->admits(point); });
}

Space::Size Space::size() const {
  Size size{1, 1, true};
  for (const Dimension& dimension : dimensions_) size.combinations *= dimension.values.size();
  for (const auto& cluster : clusters_) {
    size.admitted *= cluster->size();
    size.exact = size.exact && cluster->exact();
  }
  return size;
}

std::string Space::tag(const Point& point) const {
  std::string text;
  for (size_t i = 0; i < dimensions_.size(); ++i)
    text += fmt::format("{}{}={}", i == 0 ? "" : ",", escaped(dimensions_[i].name), escaped(text_of(value(point, i))));
  return text;
}

std::optional<Point> Space::find(std::string_view tag) const {
  const std::vector<std::string> settings = tag.empty() ? std::vector<std::string>() : split(tag, ',');
  if (settings.size() != dimensions_.size()) return std::nullopt;
  Point point;
  for (const Dimension& dimension : dimensions_) {
    const std::string start = escaped(dimension.name) + '=';
    const auto setting = std::ranges::find_if(settings, [&](const auto& each) { return each.starts_with(start); });
    if (setting == settings.end()) return std::nullopt;
    const auto found = std::ranges::find(dimension.values, setting->substr(start.size()),
                                         [](const Value& each) { return escaped(text_of(each)); });
    point.push_back(found - dimension.values.begin());
  }
  return admits(point) ? std::optional(point) : std::nullopt;
}

Point Space::first() const {
  Point point(dimensions_.size());
  for (const auto& cluster : clusters_) cluster->set_first(point);
  return point;
}

std::optional<Point> Space::after(Point point) const {
  for (size_t i = clusters_.size(); i-- > 0;) {
    if (clusters_[i]->advance(point)) return point;
    clusters_[i]->set_first(point);
  }
  return std::nullopt;
}

Point Space::sample(Random& random) const {
  Point point(dimensions_.size());
  for (const auto& cluster : clusters_) cluster->sample(point, random);
  return point;
}

std::vector<Point> Space::neighbours(const Point& point) const {
  std::vector<Point> found;
  for (const auto& cluster : clusters_) cluster->add_neighbours(point, found);
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());
  return found;
}

}  // namespace hone::impl
