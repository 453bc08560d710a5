#include "tune/search/diagram.h"

#include <algorithm>
#include <map>

#include "tune/search/random.h"

namespace hone::impl {
namespace {

// The way from a node to one end of the diagram that strays least from some point.
struct Way {
  uint64_t strayed = UINT64_MAX / 4;  // The count of changes comes first, then their lengths.
  uint32_t place = 0, node = 0;       // Of its first step.

  void consider(const Way& other) { *this = other.strayed < strayed ? other : *this; }
};

uint64_t strays(uint32_t from, uint32_t to) {
  return from == to ? 0 : (uint64_t{1} << 32) + std::max(from, to) - std::min(from, to);
}

}  // namespace

Diagram::Diagram(std::vector<Layer> layers) : layers_(std::move(layers)), endings_(layers_.size() + 1, {1}) {
  for (size_t i = layers_.size(); i-- > 0;) {
    Layer kept{layers_[i].dimension};
    endings_[i].assign(layers_[i].nodes(), 0);
    for (size_t node = 0; node < layers_[i].nodes(); ++node, kept.end_node()) {
      for (const Edge& edge : layers_[i].of(node)) {
        if (endings_[i + 1][edge.to] > 0) kept.edges.push_back(edge);
        endings_[i][node] += endings_[i + 1][edge.to];
      }
    }
    layers_[i] = std::move(kept);
  }
}

std::vector<const Diagram::Edge*> Diagram::path_of(const Point& point) const {
  std::vector<const Edge*> path;
  path.reserve(layers_.size());
  for (const Layer& layer : layers_) {
    const std::span<const Edge> edges = layer.of(path.empty() ? 0 : path.back()->to);
    const auto edge = std::ranges::lower_bound(edges, point[layer.dimension], {}, &Edge::place);
    if (edge == edges.end() || edge->place != point[layer.dimension]) break;
    path.push_back(&*edge);
  }
  return path;
}

void Diagram::set_first_from(size_t layer, uint32_t node, Point& point) const {
  for (; layer < layers_.size(); ++layer) {
    const Edge& edge = layers_[layer].of(node).front();
    point[layers_[layer].dimension] = edge.place;
    node = edge.to;
  }
}

bool Diagram::advance(Point& point) const {
  const std::vector<const Edge*> path = path_of(point);
  for (size_t i = path.size(); i-- > 0;) {
    if (path[i] == &layers_[i].of(i == 0 ? 0 : path[i - 1]->to).back()) continue;
    const Edge& next = *(path[i] + 1);
    point[layers_[i].dimension] = next.place;
    set_first_from(i + 1, next.to, point);
    return true;
  }
  return false;
}

void Diagram::sample(Point& point, Random& random) const {
  uint32_t node = 0;
  for (size_t i = 0; i < layers_.size(); ++i) {
    double left = random.share() * endings_[i][node];
    for (const Edge& edge : layers_[i].of(node)) {
      point[layers_[i].dimension] = edge.place;
      node = edge.to;
      if ((left -= endings_[i + 1][node]) < 0) break;
    }
  }
}

// The nearest point with some value is the best way back to the root from an edge that gives it, and on to the end.
void Diagram::add_neighbours(const Point& point, std::vector<Point>& neighbours) const {
  const auto for_each_edge = [&](size_t i, const auto& visit) {
    for (uint32_t node = 0; node < layers_[i].nodes(); ++node) {
      for (const Edge& edge : layers_[i].of(node)) visit(node, edge, strays(point[layers_[i].dimension], edge.place));
    }
  };
  std::vector<std::vector<Way>> back, on;
  for (const std::vector<double>& nodes : endings_) back.emplace_back(nodes.size()), on.emplace_back(nodes.size());
  back.front()[0].strayed = on.back()[0].strayed = 0;
  for (size_t i = 0, j = layers_.size() - 1; i < layers_.size(); ++i, --j) {
    for_each_edge(i, [&](uint32_t from, const Edge& edge, uint64_t step) {
      back[i + 1][edge.to].consider({back[i][from].strayed + step, edge.place, from});
    });
    for_each_edge(j, [&](uint32_t from, const Edge& edge, uint64_t step) {
      on[j][from].consider({on[j + 1][edge.to].strayed + step, edge.place, edge.to});
    });
  }
  for (size_t i = 0; i < layers_.size(); ++i) {
    std::map<uint32_t, Way> nearest;  // By place. Here a way's `place` is the node that its edge leaves.
    for_each_edge(i, [&](uint32_t from, const Edge& edge, uint64_t step) {
      if (within_reach(point[layers_[i].dimension], edge.place) && back[i][from].strayed < Way().strayed)
        nearest[edge.place].consider({back[i][from].strayed + step + on[i + 1][edge.to].strayed, from, edge.to});
    });
    for (const auto& [place, way] : nearest) {
      Point& found = neighbours.emplace_back(point);
      found[layers_[i].dimension] = place;
      for (size_t j = i, node = way.place; j > 0; node = back[j--][node].node)
        found[layers_[j - 1].dimension] = back[j][node].place;
      for (size_t j = i + 1, node = way.node; j < layers_.size(); node = on[j++][node].node)
        found[layers_[j].dimension] = on[j][node].place;
    }
  }
}

// It is the tree of the rows' common beginnings.
std::shared_ptr<const Diagram> diagram_of_rows(std::span<const size_t> members, std::vector<Point> rows) {
  std::ranges::sort(rows);
  std::vector<Diagram::Layer> layers;
  for (const size_t member : members) layers.push_back({member});
  for (auto row = rows.begin(); row != rows.end(); ++row) {
    const size_t common = row == rows.begin() ? 0 : std::ranges::mismatch(*row, *(row - 1)).in1 - row->begin();
    for (size_t i = common; i < layers.size(); ++i) {
      if (i > common && row != rows.begin()) layers[i].end_node();
      layers[i].edges.push_back({(*row)[i], i + 1 < layers.size() ? uint32_t(layers[i].edges.size()) : 0});
    }
  }
  for (Diagram::Layer& layer : layers) layer.end_node();
  return std::make_shared<Diagram>(std::move(layers));
}

}  // namespace hone::impl
