// A set of points as a decision diagram. It has a layer for each dimension, and each path from its root to its end is a
// point. Paths share the nodes from which the same endings follow, so billions of points may take a few hundred.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "tune/search/cluster.h"

namespace hone::impl {

class Diagram final : public Cluster {
 public:
  struct Edge {
    uint32_t place;  // Of the value that it gives to the layer's dimension.
    uint32_t to;     // A node of the next layer. After the last layer there is only node 0.
  };
  // The root is node 0 of the first layer. A node's edges are sorted by place.
  struct Layer {
    size_t dimension;
    std::vector<Edge> edges = {};
    std::vector<uint32_t> starts = {0};  // Of each node's edges, and then their end.

    void end_node() { starts.push_back(edges.size()); }
    size_t nodes() const { return starts.size() - 1; }
    std::span<const Edge> of(size_t node) const {
      return {edges.data() + starts[node], edges.data() + starts[node + 1]};
    }
  };

  // Edges that lead to no end are dropped.
  explicit Diagram(std::vector<Layer> layers);

  double size() const override { return endings_.front().front(); }
  bool exact() const override { return true; }
  bool admits(const Point& point) const override { return path_of(point).size() == layers_.size(); }
  void set_first(Point& point) const override { set_first_from(0, 0, point); }
  bool advance(Point& point) const override;
  void sample(Point& point, Random& random) const override;
  void add_neighbours(const Point& point, std::vector<Point>& neighbours) const override;

 private:
  // As far as the diagram has it.
  std::vector<const Edge*> path_of(const Point& point) const;
  void set_first_from(size_t layer, uint32_t node, Point& point) const;

  std::vector<Layer> layers_;
  std::vector<std::vector<double>> endings_;  // For each layer and node, the paths from there to the end.
};

// A row holds the places of the members alone. There is at least one.
std::shared_ptr<const Diagram> diagram_of_rows(std::span<const size_t> members, std::vector<Point> rows);

// Of the points that meet the conditions, which use the members alone. Null if it would be too large.
std::shared_ptr<const Diagram> diagram_of_conditions(std::span<const Dimension> dimensions,
                                                     std::span<const size_t> members,
                                                     std::span<const Condition> conditions);

}  // namespace hone::impl
