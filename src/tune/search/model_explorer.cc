// Bayesian optimisation. The numbers below are those of model_constants.h.
//
// 1. The winners of related searches come first, and then random points until there are five on record and one has
//    worked. Stored results count towards the five. Each of the five is the likeliest of ten draws, by the leaning of
//    traits.h.
// 2. The cost model (cost_model.h) is fitted to the results. Pending points count as if they had come out as predicted,
//    which spreads a batch.
// 3. The point with the greatest expected improvement is taken, from some hundreds: random points, and three
//    generations of mutants of the fastest and the most promising.
// 4. Every ninth choice must be an untried neighbour of the fastest point that has any, so that local search still
//    finds what the model overlooks.
// 5. After ten results without a new fastest, a fifth of the choices are detours. A detour gives up one of the winner's
//    values, most likely one that all the leaders share, and looks for the best point without it.
#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include "tune/search/cost_model.h"
#include "tune/search/stepwise_explorer.h"

namespace hone::impl {
namespace {

// The model is asked about some hundreds of points, in generations: each holds mutants of the best before it.
constexpr size_t kSamples = 96, kMutants = 192, kParents = 8, kShortlisted = 32, kGenerations = 3;
constexpr size_t kPatience = 10;  // Results without a new fastest, before detours begin.

// The most promising of the points that it is offered.
class Shortlist {
 public:
  // They are to beat the result of this rank.
  Shortlist(const CostModel& model, size_t rank) : model_(model), rank_(rank) {}

  void offer(const Point& point) {
    if (offered_.insert(point).second) waiting_.push_back(point);
  }

  // The best first.
  std::vector<Point> best() {
    const std::vector<double> improvements = model_.expected_improvement(waiting_, rank_);
    for (size_t i = 0; i < waiting_.size(); ++i) ranked_.emplace(-improvements[i], std::move(waiting_[i]));
    waiting_.clear();
    std::vector<Point> points;
    for (auto each = ranked_.begin(); each != ranked_.end() && points.size() < kShortlisted; ++each)
      points.push_back(each->second);
    return points;
  }

 private:
  const CostModel& model_;
  const size_t rank_;
  std::set<Point> offered_;
  std::vector<Point> waiting_;
  std::multimap<double, Point> ranked_;
};

class ModelExplorer final : public StepwiseExplorer {
 public:
  ModelExplorer(const Space& space, uint64_t seed, std::vector<Relative> relatives, const ModelConstants& constants)
      : StepwiseExplorer(space, seed, std::move(relatives)),
        constants_(constants),
        model_(space, constants, relatives_) {
    for (size_t dimension = 0; dimension < space.dimensions().size(); ++dimension) {
      if (space.dimensions()[dimension].values.size() > 1) knobs_.push_back(dimension);
    }
  }

 private:
  std::optional<Point> choose() override {
    if (std::optional<Point> winner = next_winner()) return winner;
    if (std::ssize(record()) < std::lround(constants_.samples_before_model) || fastest() == nullptr)
      return likely_sample();
    const std::vector<CostModel::Result> results = fit();
    const std::optional<size_t> detour = knob_for_detour(results);
    const auto is_on_the_way = [&](const Point& point) {
      return !detour || point[*detour] != (*results[0].point)[*detour];
    };
    Shortlist shortlist(model_, detour ? first_rank_with_another(*detour, results) : 0);
    const auto offer = [&](const Point& point) {
      if (is_on_the_way(point) && on_record(point) == nullptr && space_.admits(point)) shortlist.offer(point);
    };

    std::ranges::for_each(fresh_neighbours(results), offer);
    const bool is_local_step = std::ssize(record()) % std::lround(constants_.local_step_every) == 0;
    if (is_local_step && !detour && !neighbours_.empty()) return shortlist.best().front();

    std::ranges::for_each(promising_, offer);
    std::ranges::for_each(samples(), offer);
    std::vector<Point> parents;
    for (auto each = results.begin(); each != results.end() && parents.size() < kParents; ++each) {
      if (is_on_the_way(*each->point)) parents.push_back(*each->point);
    }
    for (size_t generation = 0; generation < kGenerations && !parents.empty(); ++generation) {
      for (size_t i = 0; i < kMutants; ++i) offer(mutant(parents[random_.below(std::min(kParents, parents.size()))]));
      parents = shortlist.best();
    }
    promising_ = std::move(parents);
    return promising_.empty() ? next_at_random() : promising_.front();
  }

  // Of a few random points, the one that the model leans towards. Once they have all failed, its leaning is no guide.
  std::optional<Point> likely_sample() {
    std::optional<Point> likeliest = next_at_random();
    const bool leans = std::ssize(record()) < std::lround(constants_.samples_before_model);
    for (int64_t draw = 1; likeliest && leans && draw < std::lround(constants_.draws_for_a_sample); ++draw) {
      const Point other = next_at_random().value_or(*likeliest);
      if (model_.leaning(other) > model_.leaning(*likeliest)) likeliest = other;
    }
    return likeliest;
  }

  // The rank of the fastest result whose value of the knob is not the winner's.
  static size_t first_rank_with_another(size_t knob, std::span<const CostModel::Result> results) {
    const auto differs = [&](const CostModel::Result& each) {
      return (*each.point)[knob] != (*results[0].point)[knob];
    };
    return std::ranges::find_if(results, differs) - results.begin();
  }

  // The more of the leaders share a knob's value, the less the search has seen of the alternatives at their best.
  std::optional<size_t> knob_for_detour(std::span<const CostModel::Result> results) {
    if (results[0].age < kPatience || random_.share() >= constants_.detour_share) return std::nullopt;
    std::vector<size_t> tickets;
    for (const size_t knob : knobs_) tickets.insert(tickets.end(), first_rank_with_another(knob, results), knob);
    return tickets[random_.below(tickets.size())];
  }

  // Returns the results, the fastest first.
  std::vector<CostModel::Result> fit() {
    std::vector<CostModel::Result> results;
    std::vector<const Point*> pending;
    size_t age = record().size();
    for (const auto& [point, seconds] : record()) {
      --age;
      if (seconds) results.push_back({&point, *seconds, age});
      if (!seconds) pending.push_back(&point);
    }
    std::ranges::stable_sort(results, {}, &CostModel::Result::seconds);
    model_.fit(results, pending);
    return results;
  }

  // The untried neighbours of the fastest point that may still have some.
  const std::vector<Point>& fresh_neighbours(std::span<const CostModel::Result> results) {
    const auto centre = std::ranges::find_if(results, [&](const auto& each) { return !spent_.contains(*each.point); });
    if (centre != results.end() && *centre->point != centre_) {
      centre_ = *centre->point;
      neighbours_ = space_.neighbours(centre_);
    }
    std::erase_if(neighbours_, [&](const Point& point) { return on_record(point) != nullptr; });
    if (neighbours_.empty()) spent_.insert(centre_);
    return neighbours_;
  }

  // Random points. A draw that needs backtracking may take milliseconds, so such points are renewed one at a time.
  const std::deque<Point>& samples() {
    for (size_t left = space_.size().exact ? kSamples : 1; left > 0; --left) samples_.push_back(space_.sample(random_));
    while (samples_.size() > kSamples) samples_.pop_front();
    return samples_;
  }

  // Few changes are likelier than many, and short ones than long.
  Point mutant(Point point) {
    do {
      const size_t knob = knobs_[random_.below(knobs_.size())], count = space_.dimensions()[knob].values.size();
      const auto step = static_cast<size_t>(std::pow(count, random_.share()));
      point[knob] = (point[knob] + (random_.below(2) == 0 ? step : count - step)) % count;
    } while (random_.below(2) == 0);
    return point;
  }

  const ModelConstants constants_;
  CostModel model_;
  std::vector<size_t> knobs_;  // The dimensions that have a choice.
  Point centre_;
  std::vector<Point> neighbours_, promising_;
  std::set<Point> spent_;
  std::deque<Point> samples_;
};

}  // namespace

std::unique_ptr<Explorer> model_explorer(const Space& space, uint64_t seed, std::vector<Relative> relatives,
                                         const ModelConstants& constants) {
  return std::make_unique<ModelExplorer>(space, seed, std::move(relatives), constants);
}

}  // namespace hone::impl
