// Which of the engines' candidates for a problem to measure next. explorer.h searches a user's space.
//
// A guided search starts from what the cost model likes: each engine's best few, and the best with each value of each
// knob, so that a model which misjudges a knob is found out. Where the model is rough or there is none, as on GPUs and
// for users' engines, one is learnt from the results and proposes more. The search ends with hill climbing, which tries
// the neighbours of the fastest. Of a library that ranks its own candidates, only the first few are tried.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tune/measure/measurement.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

enum class Strategy { guided, exhaustive };
inline constexpr std::array<std::string_view, 2> kStrategyNames{"guided", "exhaustive"};

// The factor on a candidate's time for the memory that it holds. Two that differ by less than kSameSurcharge count as
// equal.
using Surcharge = std::function<double(const Candidate&)>;
constexpr double kSameSurcharge = 1.004;

// The error growth that deep graphs permit. It leaves them Winograd's tiles of 4 x 4, which err a quarter as much as
// the largest and are nearly as fast.
constexpr int64_t kModestGrowth = 14;

class EngineExplorer;

class Search {
 public:
  Search(const Catalogue& catalogue, Strategy strategy, Admits admits, Surcharge surcharge = {});

  // Given every result so far, those of earlier searches too. Empty when the search is over.
  // The first tag of a search with no results is the heuristic choice.
  std::vector<std::string> next(std::span<const Measurement> results);
  // The admitted candidates that were never proposed.
  std::vector<std::string> passed_over() const;

 private:
  void propose(const Candidate& candidate);
  // Proposes it, unless only a library's shortlists are to be tried.
  void guess(const Candidate& candidate);
  void open();
  void open_shortlists(size_t engine);
  void open_engine(size_t engine, double best_estimate);
  bool is_vast(size_t engine) const;
  void explore(std::span<const Measurement> results);
  void hill_climb(std::span<const Measurement> results);
  void refine(std::span<const Measurement> results);
  void combine_refinements(std::span<const Measurement> results);
  bool is_modest(const Candidate& candidate) const { return catalogue_.error_growth(candidate) <= kModestGrowth; }
  double surcharge(const Candidate& candidate) const { return surcharge_ ? surcharge_(candidate) : 1; }
  // Those that work and are admitted, fastest first.
  std::vector<std::pair<const Measurement*, Candidate>> ranked(std::span<const Measurement> results) const;

  const Catalogue& catalogue_;
  const Strategy strategy_;
  const Admits admits_;
  const Surcharge surcharge_;
  const std::vector<Candidate> listed_;
  std::vector<size_t> counts_;  // Of those, by engine.
  std::set<std::pair<size_t, Description>> seen_;
  std::vector<std::string> proposed_;
  std::map<size_t, std::shared_ptr<EngineExplorer>> explorers_;
  int round_ = 0;
  std::string climbed_from_;
  std::optional<Candidate> refined_;  // The leader whose refining knobs are being tried, one at a time.
  bool combined_ = false;
};

}  // namespace hone::impl
