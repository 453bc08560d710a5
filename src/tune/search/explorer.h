// Which points of a space to measure next. include/hone/search.hpp describes the four strategies.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "base/words.h"
#include "tune/search/space.h"

namespace hone::impl {

enum class Exploration { exhaustive, random, local, model };
inline constexpr std::array<std::string_view, 4> kExplorationNames{"exhaustive", "random", "local", "model"};

// The options `strategy` and `seed`, which hone::Search and the measurer share.
struct ExplorerOptions {
  std::optional<Exploration> exploration = {};
  uint64_t seed = 0;

  // Returns false if the word is neither of the two.
  bool read(const Word& word);
};

struct Observation {
  Point point;
  double cost;  // Infinite for a failure.
};

// The results of a search of the same kernel on another device or at another size, sorted by cost. The first worked.
using Relative = std::vector<Observation>;

class Explorer {
 public:
  virtual ~Explorer() = default;
  // Up to `count` admitted points that were neither proposed nor observed before. Empty when none is left.
  virtual std::vector<Point> propose(size_t count) = 0;
  // No time means that it failed. The point need not have been proposed, and a later call replaces an earlier.
  virtual void observe(const Point& point, std::optional<double> seconds) = 0;
};

// The space must outlive it. The same seed and observations give the same proposals. All but `exhaustive` and
// `random` start from what the relatives found, of which the first is the nearest.
std::unique_ptr<Explorer> make_explorer(const Space& space, Exploration exploration, uint64_t seed,
                                        std::vector<Relative> relatives = {});

}  // namespace hone::impl
