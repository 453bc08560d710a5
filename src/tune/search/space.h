// Named knobs, the values of each, and conditions on their combinations. A space may be far too large to list.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hone::impl {

class Cluster;
class Random;

using Value = std::variant<bool, int64_t, double, std::string>;
// As a macro's body: a bool is 1 or 0, and a double reads back the same.
std::string text_of(const Value& value);

struct Dimension {
  std::string name;
  std::vector<Value> values;  // Best in an order in which neighbours behave alike.
};

// For each dimension, the place of its value.
using Point = std::vector<uint32_t>;

// The place of a value that is yet to be chosen.
constexpr uint32_t kUnset = UINT32_MAX;

// What a condition can tell of a point that leaves some of its dimensions unset.
struct Outlook {
  bool refused = false;  // It fails whatever values those get.
  // What remains to be tested. Two points that set the same dimensions and have equal residues have the same endings.
  std::optional<std::string> residue = {};
};

struct Condition {
  std::string text;          // For messages.
  std::vector<size_t> uses;  // The dimensions that it reads. It may be called when only those are set.
  std::function<bool(const Point&)> holds;
  std::function<Outlook(const Point&)> foresee = {};  // Without it, nothing is known until all that it uses is set.
};

class Space {
 public:
  struct Size {
    double combinations, admitted;
    bool exact;  // Else `admitted` is estimated by sampling.
  };

  // Fails if names or a dimension's values repeat, or if the space is empty, naming the condition that emptied it.
  Space(std::vector<Dimension> dimensions, std::vector<Condition> conditions);
  // Admits these points and no others. It costs no more than sorting them.
  static Space of_points(std::vector<Dimension> dimensions, std::vector<Point> points);

  const std::vector<Dimension>& dimensions() const { return dimensions_; }
  const Value& value(const Point& point, size_t dimension) const {
    return dimensions_[dimension].values[point[dimension]];
  }
  bool admits(const Point& point) const;
  Size size() const;

  // "a=1,b=2", by name and value alone, so that it outlives changes to the lists of values and to their order.
  // Blanks, control characters, `,`, `=` and `%` are written as %XX.
  std::string tag(const Point& point) const;
  // Nothing if the tag names no admitted point.
  std::optional<Point> find(std::string_view tag) const;

  // The admitted points, one after the other.
  Point first() const;
  std::optional<Point> after(Point point) const;
  // An admitted point. All are equally likely, unless the size is an estimate and a tiny share of the combinations.
  Point sample(Random& random) const;
  // The admitted points that give one dimension another value, each with the fewest further changes that the
  // conditions demand. Of a long list of values, the near ones are taken, and ever fewer of the far.
  std::vector<Point> neighbours(const Point& point) const;

 private:
  explicit Space(std::vector<Dimension> dimensions);

  std::vector<Dimension> dimensions_;
  std::vector<std::shared_ptr<const Cluster>> clusters_;  // Each dimension is in one.
};

}  // namespace hone::impl
