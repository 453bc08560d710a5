// Dimensions that conditions tie together. Clusters are independent, so a space is their product, and even a vast one
// mostly consists of clusters that are small enough for a diagram.
//
// A decision diagram (diagram.h) gives a cluster's exact size and uniform samples, however few combinations it admits.
// A condition is tested when all its knobs are set, and earlier if it can foresee a refusal:
// - A specification's expression is evaluated on the bounds of the open knobs after each knob is set. So A+B+C>=28
//   refuses as early as it can, and partial points that leave the same to be tested share a node.
// - A Python function of many combinations is called with stand-ins for the open knobs (python/hone/_foresight.py), and
//   a C++ constraint may have `may_hold`. These share no nodes.
//
// If the diagram would be too large, the size is an estimate. Sampling is still uniform if the cluster admits a
// thousandth of its combinations, and otherwise it backtracks. After 2^25 refusals in a row it gives up: at the start
// the space is said to seem empty, and later a warning says that the rest is left out.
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

// Whether a neighbour may move a value this far in its list: by fewer than 16 places, or by a power of two.
bool within_reach(uint32_t from, uint32_t to);

// The conditions use the members alone. Fails if they admit nothing.
std::shared_ptr<const Cluster> conditioned_cluster(std::span<const Dimension> dimensions,
                                                   const std::vector<size_t>& members,
                                                   const std::vector<Condition>& conditions);

}  // namespace hone::impl
