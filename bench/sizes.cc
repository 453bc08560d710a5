// What a new size of a plan with ranges costs, and how fast it then runs.
//
// Its arguments are problems with ranges and const=b, in f32 and without further tensors.
#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <hone/hone.hpp>
#include <random>
#include <regex>

namespace {

constexpr int kNewSizes = 300, kRacedSizes = 6, kRounds = 21;

template <class Action>
double seconds_of(const Action& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return values[size_t(share * double(values.size() - 1))];
}

double heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return double(heap.uordblks + heap.hblkhd);
}

// The words that have ranges, with a size drawn from each so that small and large sizes are equally common.
std::string random_sizes(const std::string& problem, std::mt19937& random) {
  const std::regex ranged_word(R"(\S+\.\.\S+)"), range(R"((\d+)\.\.(\d+))");
  std::string sizes;
  for (std::sregex_iterator word(problem.begin(), problem.end(), ranged_word), end; word != end; ++word)
    sizes += word->str() + ' ';
  for (std::smatch ends; std::regex_search(sizes, ends, range);) {
    std::uniform_real_distribution exponent(std::log(std::stod(ends[1])), std::log(std::stod(ends[2])));
    sizes.replace(ends.position(), ends.length(), std::to_string(std::lround(std::exp(exponent(random)))));
  }
  return sizes;
}

// The time of `exact` over that of `reshaped`. As in a network, other layers push the weights out of the caches.
double race(const hone::Context& context, const hone::Plan& exact, const hone::Plan& reshaped) {
  const hone::Problem problem = exact.problem();
  std::vector<float> a(problem.bytes(hone::uid::a) / sizeof(float)), d(problem.bytes(hone::uid::d) / sizeof(float));
  std::vector<char> other_layers(size_t{96} << 20);
  const hone::Buffer workspace(context, std::max(exact.workspace_size(), reshaped.workspace_size()));
  const hone::VariantPack pack({{hone::uid::a, a.data()}, {hone::uid::d, d.data()}}, workspace.data());
  const hone::Plan previous(context, "gemm m=64 n=64 k=64", "mode=heuristic");
  std::vector<float> square(size_t{64} * 64), result(square.size());
  const hone::Buffer previous_workspace(context, previous.workspace_size());
  const auto time = [&](const hone::Plan& plan) {
    for (size_t i = 0; i < other_layers.size(); i += 64) ++other_layers[i];
    std::ranges::fill(a, 1.0F);
    // It wakes the threads.
    previous.execute({{{hone::uid::a, square.data()}, {hone::uid::b, square.data()}, {hone::uid::d, result.data()}},
                      previous_workspace.data()});
    return seconds_of([&] { plan.execute(pack); });
  };
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    const double first = time(round % 2 == 0 ? exact : reshaped), second = time(round % 2 == 0 ? reshaped : exact);
    ratios.push_back(round % 2 == 0 ? first / second : second / first);
  }
  return quantile(ratios, 0.5);
}

void measure(const hone::Problem& problem, std::vector<double>& all_costs, std::vector<double>& all_ratios) {
  const hone::Context context("db=none"), apart("db=none");
  const std::vector<float> weights(problem.bytes(hone::uid::b) / sizeof(float), 0.5);
  const double untuned = seconds_of([&] { const hone::Plan plan(context, problem); });
  const double tuning = seconds_of([&] { const hone::Plan plan(context, problem, "mode=tune"); });
  hone::Plan ranged(context, problem, "mode=frozen");
  ranged.set_constant(hone::uid::b, weights.data());
  std::mt19937 random(1);
  std::vector<hone::Plan> plans;
  std::vector<double> costs;
  const double before = heap_bytes();
  for (int i = 0; i < kNewSizes; ++i) {
    const std::string sizes = random_sizes(problem.text(), random);
    costs.push_back(seconds_of([&] { plans.push_back(ranged.reshape(sizes)); }));
  }
  std::printf(
      "%s\n  planned in %.1f ms, tuned in %.1f s; a new size %.0f us, 97th percentile %.0f us; %d sizes add %.1f MB\n",
      problem.text().c_str(), untuned * 1e3, tuning, quantile(costs, 0.5) * 1e6, quantile(costs, 0.97) * 1e6, kNewSizes,
      (heap_bytes() - before) / 1e6);
  all_costs.insert(all_costs.end(), costs.begin(), costs.end());
  std::erase_if(plans, [](const hone::Plan& plan) { return plan.seconds() > 0; });
  for (size_t i = 0; i < std::min<size_t>(kRacedSizes, plans.size()); ++i) {
    const hone::Plan exact(apart, plans[i].problem(), "mode=tune");
    // Both run on the threads of `context`, so that two pools do not spin against each other.
    hone::Plan tagged(context, plans[i].problem(), "tag=" + exact.tag());
    tagged.set_constant(hone::uid::b, weights.data());
    all_ratios.push_back(race(context, tagged, plans[i]));
    std::printf("  %.2f  %s\n        %s against %s\n", all_ratios.back(), plans[i].problem().text().c_str(),
                plans[i].tag().c_str(), exact.tag().c_str());
    std::fflush(stdout);
  }
}

}  // namespace

int main(int count, char** arguments) try {
  std::vector<double> costs, ratios;
  for (int i = 1; i < count; ++i) measure(arguments[i], costs, ratios);
  if (ratios.empty()) return 2;
  double logarithms = 0;
  for (const double ratio : ratios) logarithms += std::log(ratio);
  std::printf("A new size: median %.0f us, 97th percentile %.0f us.\n", quantile(costs, 0.5) * 1e6,
              quantile(costs, 0.97) * 1e6);
  std::printf("Against plans tuned for the exact size: geomean %.2f, worst %.2f.\n",
              std::exp(logarithms / double(ratios.size())), quantile(ratios, 0));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
