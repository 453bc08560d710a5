// How many samples to take, and what time they stand for. These rules see numbers, not clocks.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace hone::impl {

// once     One sample.
// median3  The median of three.
// stable   The least, once a sample has failed to beat the earlier ones by 5%.
// race     The median over interleaved rounds, from which losers are eliminated (measurer.h).
enum class Sampling { once, median3, stable, race };
inline constexpr std::array<std::string_view, 4> kSamplingNames{"once", "median3", "stable", "race"};

// For the rules that take a candidate by itself.
bool wants_sample(Sampling rule, std::span<const double> samples);
double time_of(Sampling rule, std::span<const double> samples);

// The rule of elimination: whether a candidate whose time stands at `own` after this many rounds takes part in the
// next. `best` is the leader's time.
bool still_racing(size_t rounds, double own, double best);

// If the quantile falls between two values, this is the lower one.
double quantile(std::span<const double> values, double share);

// Times this close are a tie.
constexpr double kTie = 1.005;

}  // namespace hone::impl
