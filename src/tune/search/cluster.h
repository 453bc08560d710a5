// Dimensions that conditions tie together. Clusters are independent, so a space is their product, and even a vast one
// mostly consists of clusters that are small enough for a diagram.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tune/search/space.h"

namespace hone::impl {

// Its functions read and write only its own dimensions of a point.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual double size() const = 0;
  virtual bool exact() const = 0;
  virtual bool admits(const Point& point) const = 0;
  virtual void set_first(Point& point) const = 0;
  // False after the last.
  virtual bool advance(Point& point) const = 0;
  virtual void sample(Point& point, Random& random) const = 0;
  virtual void add_neighbours(const Point& point, std::vector<Point>& neighbours) const = 0;
};

// Whether a neighbour may move a value this far: the near places count, and ever fewer of the far.
bool within_reach(uint32_t from, uint32_t to);

// The conditions use the members alone. Fails if they admit nothing.
std::shared_ptr<const Cluster> conditioned_cluster(std::span<const Dimension> dimensions,
                                                   const std::vector<size_t>& members,
                                                   const std::vector<Condition>& conditions);

}  // namespace hone::impl
