#include "tune/search/traits.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hone::impl {
namespace {

constexpr uint64_t kWarp = 32;

// From 0 to 1: numbers by size, and other values as they are listed.
std::vector<float> order_of(const std::vector<Value>& values) {
  std::vector<std::pair<double, size_t>> sorted;
  for (const Value& value : values) {
    const auto* whole = std::get_if<int64_t>(&value);
    const auto* real = std::get_if<double>(&value);
    sorted.emplace_back(whole != nullptr ? *whole : real != nullptr ? *real : 0, sorted.size());
  }
  std::ranges::sort(sorted);
  std::vector<float> order(values.size());
  for (size_t rank = 0; rank < sorted.size(); ++rank) order[sorted[rank].second] = rank / (sorted.size() - 1.0);
  return order;
}

// 0 unless it is a positive whole number.
uint64_t count_in(const Value& value) {
  const auto* whole = std::get_if<int64_t>(&value);
  return whole != nullptr && *whole > 0 ? *whole : 0;
}

template <class Function>
std::vector<float> by_count(const std::vector<Value>& values, Function function) {
  std::vector<float> numbers(values.size());
  std::ranges::transform(values, numbers.begin(), [&](const Value& value) { return float(function(count_in(value))); });
  return numbers;
}

// Kernel Tuner's names for the sides of a GPU's block of threads.
bool is_block_side(const Dimension& knob) {
  return (knob.name == "block_size_x" || knob.name == "block_size_y" || knob.name == "block_size_z") &&
         std::ranges::all_of(knob.values, count_in);
}

}  // namespace

Traits::Traits(const Space& space, const ModelConstants& constants) : constants_(constants) {
  const std::vector<Dimension>& dimensions = space.dimensions();
  const auto knobs = std::ranges::count_if(dimensions, [](const Dimension& each) { return each.values.size() > 1; });
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const std::vector<Value>& values = dimensions[i].values;
    if (values.size() > 1) add_traits(i, values, 1.0F / knobs);
    if (is_block_side(dimensions[i]))
      block_sides_.push_back({i, by_count(values, [](uint64_t side) { return std::log2(side); })});
  }
}

// Hardware is made of powers of two, so those are often alike though far apart, and so are their multiples.
void Traits::add_traits(size_t dimension, const std::vector<Value>& values, float share) {
  const auto add = [&](std::vector<float> by_place, float weight) {
    if (std::ranges::min(by_place) == std::ranges::max(by_place)) return;
    traits_.push_back({dimension, std::move(by_place)});
    weights_.push_back(weight * share);
  };
  add(by_count(values, [place = 0](uint64_t) mutable { return place++; }),
      values.size() == 2 ? constants_.switch_weight : constants_.identity_weight);
  if (values.size() == 2) return;
  add(order_of(values), constants_.order_weight);
  const std::vector<float> powers = by_count(values, std::has_single_bit<uint64_t>);
  if (std::ranges::min(powers) == 1) return;
  add(powers, constants_.power_of_two_weight);
  // Every second value fills a vector, or a warp if the list goes in such steps. In a long list of small steps, this
  // trait would hide the trend from one value to the next.
  constexpr size_t kShortList = 6, kZerosOfALargeStep = 3;
  const float fewest = std::ranges::min(by_count(values, std::countr_zero<uint64_t>));
  if (values.size() <= kShortList || fewest >= kZerosOfALargeStep)
    add(by_count(values, [&](uint64_t count) { return std::countr_zero(count) > fewest; }), constants_.evenness_weight);
  // Warps and cache lines favour the powers among large values. Among small ones, as of a tile in registers, nothing
  // does.
  if (count_in(*std::ranges::max_element(values, {}, count_in)) >= kWarp) leanings_.push_back({dimension, powers});
}

std::vector<float> Traits::of(const Point& point) const {
  std::vector<float> features(traits_.size());
  std::ranges::transform(traits_, features.begin(), [&](const Table& trait) { return trait.at(point); });
  return features;
}

// Blocks of 128 to 256 threads are the vendors' advice. A factor of 4 from there costs one `block_leaning`.
float Traits::leaning(const Point& point) const {
  constexpr float kUsualThreads = 7.5F, kBreadth = 2, kFarthest = 2;  // As powers of two, and then in breadths.
  float powers = 0, threads = 0;
  for (const Table& each : leanings_) powers += each.at(point);
  for (const Table& side : block_sides_) threads += side.at(point);
  const float off = block_sides_.empty() ? 0 : std::min(std::abs(threads - kUsualThreads) / kBreadth, kFarthest);
  return constants_.power_of_two_leaning * powers - constants_.block_leaning * off * off;
}

}  // namespace hone::impl
