#include "tune/search/explorer.h"

#include "tune/search/stepwise_explorer.h"

namespace hone::impl {
namespace {

class ExhaustiveExplorer final : public StepwiseExplorer {
 public:
  using StepwiseExplorer::StepwiseExplorer;

 private:
  std::optional<Point> choose() override { return next_in_order(); }
};

class RandomExplorer final : public StepwiseExplorer {
 public:
  using StepwiseExplorer::StepwiseExplorer;

 private:
  std::optional<Point> choose() override { return next_at_random(); }
};

}  // namespace

bool ExplorerOptions::read(const Word& word) {
  if (word.key == "strategy") {
    exploration = static_cast<Exploration>(word.choice(kExplorationNames));
  } else if (word.key == "seed") {
    seed = word.integer(0, INT64_MAX);
  } else {
    return false;
  }
  return true;
}

std::unique_ptr<Explorer> make_explorer(const Space& space, Exploration exploration, uint64_t seed,
                                        std::vector<Relative> relatives) {
  if (exploration == Exploration::exhaustive) return std::make_unique<ExhaustiveExplorer>(space, seed);
  if (exploration == Exploration::random) return std::make_unique<RandomExplorer>(space, seed);
  return exploration == Exploration::local ? local_explorer(space, seed, std::move(relatives))
                                           : model_explorer(space, seed, std::move(relatives));
}

}  // namespace hone::impl
