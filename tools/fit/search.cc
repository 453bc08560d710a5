// Fits the constants of the model's search to recorded spaces, and scores each space with constants that were fitted
// without it. Recordings of one kernel are left out together. Usage: hone_fit_search RECORDING...
//
// A score is the best time of a space over the time found, as a mean over seeds. Failed candidates count as
// evaluations.
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>

#include "base/host.h"
#include "base/parallel.h"
#include "tools/kernel_tuner/t1/recording.h"
#include "tune/search/stepwise_explorer.h"

namespace hone::impl {
namespace {

constexpr std::array<size_t, 3> kBudgets{50, 100, 200};
constexpr size_t kRounds = 3, kSettings = 60, kFittingSeeds = 30, kScoringSeeds = 200, kFittingBudget = 100;

struct Range {
  std::string_view name;
  float ModelConstants::*constant;
  float least, most;
};
constexpr auto kRanges = std::to_array<Range>({
    {"samples_before_model", &ModelConstants::samples_before_model, 3, 20},
    {"local_step_every", &ModelConstants::local_step_every, 2, 16},
    {"draws_for_a_sample", &ModelConstants::draws_for_a_sample, 2, 40},
    {"detour_share", &ModelConstants::detour_share, 0.1F, 0.6F},
    {"switch_weight", &ModelConstants::switch_weight, 0.1F, 3},
    {"identity_weight", &ModelConstants::identity_weight, 0.1F, 3},
    {"order_weight", &ModelConstants::order_weight, 0.1F, 3},
    {"power_of_two_weight", &ModelConstants::power_of_two_weight, 0.1F, 3},
    {"evenness_weight", &ModelConstants::evenness_weight, 0.1F, 3},
    {"margin", &ModelConstants::margin, 0.03F, 1},
    {"power_of_two_leaning", &ModelConstants::power_of_two_leaning, 0.1F, 1.5F},
    {"block_leaning", &ModelConstants::block_leaning, 0.1F, 1.5F},
});

using Scores = std::array<double, kBudgets.size()>;

struct Landscape {
  std::map<Point, double> seconds;  // Infinite for a failure.
  Space space;
  double best;

  // The best time over the time found. The scores beyond `budget` repeat the last one.
  Scores search(const ModelConstants& constants, uint64_t seed, size_t budget) const {
    const std::unique_ptr<Explorer> explorer = model_explorer(space, seed, {}, constants);
    Scores scores{};
    for (size_t tried = 0; tried < budget && scores.back() < 1; ++tried) {
      const Point point = explorer->propose(1).at(0);
      explorer->observe(point, seconds.at(point));
      for (size_t i = 0; i < kBudgets.size(); ++i)
        scores[i] = std::max(scores[i], tried < kBudgets[i] ? best / seconds.at(point) : 0);
    }
    return scores;
  }
};

// A recording, and two variants of it for each knob, so that the fit does not hang on where one winner happens to lie.
// The first lacks the winner's value. In the second, each other value is sped up until its best is within 15% of
// the winner, which makes false summits.
struct Subject {
  explicit Subject(const std::string& path)
      : name(std::filesystem::path(path).stem().stem()), recording(read_recording(path)) {
    std::map<Point, double> all;
    for (const auto& [point, result] : recording.results)
      all[point] = result.outcome == Outcome::ok ? result.seconds : HUGE_VAL;
    add(all);
    const auto [winner, best] = *std::ranges::min_element(all, {}, [](const auto& each) { return each.second; });
    for (size_t knob = 0; knob < winner.size(); ++knob) {
      kernel += recording.space.dimensions()[knob].name + ' ';
      constexpr double kRival = 0.85;
      std::map<uint32_t, double> gains;
      for (const auto& [point, seconds] : all)
        gains[point[knob]] = std::max(gains[point[knob]], best / kRival / seconds);
      std::map<Point, double> without, with_rivals;
      for (const auto& [point, seconds] : all) {
        if (point[knob] != winner[knob]) without[point] = seconds;
        with_rivals[point] = seconds == HUGE_VAL ? seconds : seconds * std::min(1.0, gains[point[knob]]);
      }
      if (!without.empty()) add(without), add(with_rivals);
    }
  }

  void add(const std::map<Point, double>& seconds) {
    std::vector<Point> points;
    double best = HUGE_VAL;
    for (const auto& [point, time] : seconds) points.push_back(point), best = std::min(best, time);
    if (best < HUGE_VAL) landscapes.push_back({seconds, Space::of_points(recording.space.dimensions(), points), best});
  }

  // Each seed takes the next of the first `variety` landscapes.
  Scores mean(const ModelConstants& constants, size_t variety, size_t first_seed, size_t seeds, size_t budget) const {
    std::vector<Scores> runs(seeds);
    in_parallel(usable_cpus(), int64_t(seeds),
                [&](int64_t i) { runs[i] = landscapes[i % variety].search(constants, first_seed + i, budget); });
    Scores means{};
    for (const Scores& run : runs) {
      for (size_t i = 0; i < means.size(); ++i) means[i] += run[i] / double(seeds);
    }
    return means;
  }

  std::string name, kernel;
  Recording recording;
  std::vector<Landscape> landscapes;
};

// The cross-entropy method. Each round draws its settings about the geometric mean of the best of the last round, as
// the very best is mostly the luckiest. The first draws from the whole of each range.
ModelConstants fitted(const std::vector<Subject>& subjects, const std::string& left_out) {
  Random random(0);
  ModelConstants centre;
  for (const Range& range : kRanges) centre.*range.constant = std::sqrt(range.least * range.most);
  for (size_t round = 0; round < kRounds; ++round) {
    std::multimap<double, ModelConstants, std::greater<>> by_merit;
    for (size_t setting = 0; setting < kSettings; ++setting) {
      ModelConstants constants = centre;
      for (const Range& range : kRanges) {
        const auto factor = float(std::pow(range.most / range.least, (random.share() - 0.5) * std::pow(0.8, round)));
        constants.*range.constant = std::clamp(constants.*range.constant * factor, range.least, range.most);
      }
      double merit = 0;
      for (const Subject& each : subjects) {
        if (each.kernel == left_out) continue;
        const size_t first_seed = kScoringSeeds + round * kFittingSeeds;
        const Scores scores = each.mean(constants, each.landscapes.size(), first_seed, kFittingSeeds, kFittingBudget);
        merit += scores[0] + scores[1];
      }
      by_merit.emplace(merit, constants);
    }
    by_merit.erase(std::next(by_merit.begin(), kSettings / 5), by_merit.end());
    for (const Range& range : kRanges) {
      double sum = 0;
      for (const auto& [merit, constants] : by_merit) sum += std::log(constants.*range.constant);
      centre.*range.constant = float(std::exp(sum / double(by_merit.size())));
    }
  }
  return centre;
}

void report(const std::vector<Subject>& subjects) {
  std::map<std::string, ModelConstants> without;
  fmt::print("| left out | {0} | with its variants, {0} |\n|---|---|---|\n", fmt::join(kBudgets, "; "));
  std::array<Scores, 2> means{};
  for (const Subject& subject : subjects) {
    if (!without.contains(subject.kernel)) without[subject.kernel] = fitted(subjects, subject.kernel);
    const ModelConstants& constants = without[subject.kernel];
    fmt::print("| {} |", subject.name);
    for (size_t column = 0; column < means.size(); ++column) {
      const Scores scores =
          subject.mean(constants, column == 0 ? 1 : subject.landscapes.size(), 0, kScoringSeeds, kBudgets.back());
      for (size_t i = 0; i < scores.size(); ++i) means[column][i] += scores[i] / double(subjects.size());
      fmt::print(" {:.3f} |", fmt::join(scores, "; "));
    }
    fmt::print("\n");
  }
  fmt::print("| mean | {:.3f} | {:.3f} |\n\nFitted to all:\n", fmt::join(means[0], "; "), fmt::join(means[1], "; "));
  const ModelConstants constants = fitted(subjects, "");
  for (const Range& range : kRanges) fmt::print("{} = {:.2g}\n", range.name, constants.*range.constant);
}

}  // namespace
}  // namespace hone::impl

int main(int count, char** arguments) try {
  const std::vector<hone::impl::Subject> subjects(arguments + 1, arguments + count);
  if (std::ranges::all_of(subjects, [&](const auto& each) { return each.kernel == subjects.front().kernel; }))
    throw std::invalid_argument("it needs recordings of two kernels or more");
  hone::impl::report(subjects);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hone_fit_search: %s\n", error.what());
  return 2;
}
