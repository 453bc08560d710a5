// hone's search by itself, for a program that measures the candidates in its own way:
//
//   hone::Search search(space, "seed=1");
//   for (int round = 0; round < 25; ++round) {
//     for (const hone::Search::Choice& choice : search.propose(4)) search.observe(choice, cost_of(choice));
//   }
//
// The option `strategy` is one of these:
//   model       Tries what a Gaussian process, fitted to the ranks of the costs so far, finds most promising.
//   local       Moves to the first better neighbour until there is none, and then starts again a few random moves from
//               the best. A neighbour gives one knob another value, and changes as little else as the constraints
//               demand.
//   random      Tries all candidates in random order.
//   exhaustive  Tries all candidates in order.
// No strategy tries a candidate twice, and each reaches all of them in the end. The same seed and the same costs give
// the same search.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "hone/space.hpp"

namespace hone {

// The options are `strategy` (default: model) and `seed` (default: 0). One thread may use it at a time.
class HONE_EXPORT Search {
 public:
  // For each knob, the index of its value.
  using Choice = std::vector<uint32_t>;

  explicit Search(const Space& space, std::string_view options = {});
  // It searches these choices alone.
  Search(const std::vector<Knob>& knobs, std::vector<Choice> admitted, std::string_view options = {});
  Search(Search&&) noexcept;
  Search& operator=(Search&&) noexcept;
  ~Search();

  // Up to `count` that were neither proposed nor observed before. Empty when none is left.
  std::vector<Choice> propose(size_t count);
  // The cost is any number that is lower for a better choice, or nothing for one that failed. The choice need not have
  // been proposed, and a later call replaces an earlier.
  void observe(const Choice& choice, std::optional<double> cost);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hone
