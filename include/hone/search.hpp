// hone's search by itself, for a program that measures the candidates in its own way. docs/search.md describes it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "hone/space.hpp"

namespace hone {

// The options are the measurer's `strategy`, which is `model` by default, and `seed`. One thread may use it at a time.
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
