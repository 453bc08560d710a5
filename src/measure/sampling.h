// How many samples to take, and what time they stand for. These rules see numbers, not clocks.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace hone::impl {

enum class Sampling { once, median3, stable, race };
inline constexpr std::array<std::string_view, 4> kSamplingNames{"once", "median3", "stable", "race"};

// `best` is the fastest time of any candidate so far; only a race looks at it.
bool wants_sample(Sampling rule, std::span<const double> samples, double best);
double time_of(Sampling rule, std::span<const double> samples);

// Times this close are a tie.
constexpr double kTie = 1.005;

}  // namespace hone::impl
