// The timing loop. Candidates are timed in rounds of one sample each, so that a change in the machine's speed meets all
// of them alike. The loop knows no clock and no device: the caller takes the samples, and says who is in each round.
//
// Tuning, benchmarks, reports and the search for local work sizes all use this loop.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <vector>

namespace hone::impl {

// Candidates are numbered from 0.
class Rounds {
 public:
  // A candidate may find the caches or the clock rate as the one before it left them, so by default every second round
  // runs backwards. The layers of a network keep their order.
  enum class Order { alternating, fixed };
  // Times a candidate once, in seconds. Nothing if it could not.
  using Sampler = std::function<std::optional<double>(size_t candidate)>;
  // Lists the candidates of the next round. An empty list ends the loop.
  using Schedule = std::function<std::vector<size_t>()>;
  // A sample for each candidate that has one.
  using Round = std::vector<std::optional<double>>;

  explicit Rounds(size_t candidates, Order order = Order::alternating) : candidates_(candidates), order_(order) {}

  // If either function throws, the samples that were taken until then stay.
  void run(const Sampler& sample, const Schedule& next);
  // The same, with every candidate in every round, for as long as `another` asks for one more.
  void run_while(const Sampler& sample, const std::function<bool()>& another);

  // The rounds so far.
  size_t count() const { return rounds_.size(); }
  const Round& last() const { return rounds_.back(); }
  // In the order in which they were taken.
  std::vector<double> samples_of(size_t candidate) const;
  // The sum of each round in which every candidate has a sample.
  std::vector<double> totals() const;

 private:
  size_t candidates_;
  Order order_;
  std::vector<Round> rounds_;
};

// Asks for `fewest` rounds however long they take, and then for up to `most` until `seconds` are spent.
struct RoundLimits {
  size_t fewest, most;
  double seconds;

  bool want_another(size_t rounds, double spent) const { return rounds < fewest || (rounds < most && spent < seconds); }
};

}  // namespace hone::impl
