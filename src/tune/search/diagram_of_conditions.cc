// The diagram is built one layer after the other. A node stands for the state that each condition is in, and a
// condition is asked once for each of its own states and each value, however many nodes share that state.
#include <algorithm>
#include <unordered_map>
#include <utility>

#include "tune/search/diagram.h"

namespace hone::impl {
namespace {

constexpr size_t kMostTransitions = 1 << 22, kMostNodesInALayer = 1 << 19;

// The states of one condition, before and after a dimension that it uses is set.
class ConditionStates {
 public:
  static constexpr uint32_t kRefused = UINT32_MAX;

  ConditionStates(const Condition& condition, size_t dimensions)
      : condition_(condition), after_{Point(dimensions, kUnset)} {}

  // Returns false if the condition does not use it.
  bool begin(size_t dimension, size_t values) {
    if (std::ranges::count(condition_.uses, dimension) == 0) return false;
    before_ = std::exchange(after_, {});
    by_residue_.clear();
    dimension_ = dimension;
    values_ = values;
    transitions_.assign(before_.size() * values, kUnasked);
    is_last_ = !before_.empty() && std::ranges::all_of(condition_.uses, [&](size_t used) {
      return used == dimension || before_.front()[used] != kUnset;
    });
    return true;
  }

  uint32_t after(uint32_t state, uint32_t place) {
    uint32_t& known = transitions_[state * values_ + place];
    if (known != kUnasked) return known;
    Point& point = before_[state];
    point[dimension_] = place;
    if (is_last_) return known = condition_.holds(point) ? 0 : kRefused;
    const Outlook outlook = condition_.foresee ? condition_.foresee(point) : Outlook{};
    if (outlook.refused) return known = kRefused;
    known = outlook.residue ? by_residue_.try_emplace(*outlook.residue, after_.size()).first->second : after_.size();
    if (known == after_.size()) after_.push_back(point);
    return known;
  }

  size_t count() const { return after_.size(); }

 private:
  static constexpr uint32_t kUnasked = kRefused - 1;

  const Condition& condition_;
  std::vector<Point> before_, after_;  // For each state, the first point that led to it.
  std::unordered_map<std::string, uint32_t> by_residue_;
  std::vector<uint32_t> transitions_;
  size_t dimension_ = 0, values_ = 0;
  bool is_last_ = false;
};

}  // namespace

std::shared_ptr<const Diagram> diagram_of_conditions(std::span<const Dimension> dimensions,
                                                     std::span<const size_t> members,
                                                     std::span<const Condition> conditions) {
  using Node = std::u32string;  // The state of each condition.
  std::vector<ConditionStates> states;
  for (const Condition& condition : conditions) states.emplace_back(condition, dimensions.size());
  std::vector<Node> nodes{Node(conditions.size(), 0)};
  std::vector<Diagram::Layer> layers;
  size_t transitions = 0;
  for (const size_t member : members) {
    const size_t values = dimensions[member].values.size();
    if ((transitions += nodes.size() * values) > kMostTransitions) return nullptr;
    std::vector<size_t> concerned;
    for (size_t i = 0; i < states.size(); ++i) {
      if (states[i].begin(member, values)) concerned.push_back(i);
    }
    Diagram::Layer& layer = layers.emplace_back(Diagram::Layer{member});
    std::unordered_map<Node, uint32_t> numbers;
    Node next;
    for (const Node& node : std::exchange(nodes, {})) {
      for (uint32_t place = 0; place < values; ++place) {
        next = node;
        const auto refuses = [&](size_t i) {
          return (next[i] = states[i].after(node[i], place)) == ConditionStates::kRefused;
        };
        if (std::ranges::any_of(concerned, refuses)) continue;
        const auto [entry, is_new] = numbers.try_emplace(next, nodes.size());
        if (is_new) nodes.push_back(next);
        layer.edges.push_back({place, entry->second});
      }
      layer.end_node();
      const auto has_too_many = [](const ConditionStates& each) { return each.count() > kMostNodesInALayer; };
      if (nodes.size() > kMostNodesInALayer || std::ranges::any_of(states, has_too_many)) return nullptr;
    }
  }
  return std::make_shared<Diagram>(std::move(layers));
}

}  // namespace hone::impl
