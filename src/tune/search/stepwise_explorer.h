// What all explorers share: the record of what was proposed and observed, and ways to find a point that was neither.
#pragma once

#include <limits>
#include <map>

#include "tune/search/explorer.h"
#include "tune/search/model_constants.h"
#include "tune/search/random.h"

namespace hone::impl {

class StepwiseExplorer : public Explorer {
 public:
  StepwiseExplorer(const Space& space, uint64_t seed, std::vector<Relative> relatives = {})
      : space_(space), relatives_(std::move(relatives)), random_(seed), cursor_(space.first()) {}

  std::vector<Point> propose(size_t count) final;
  void observe(const Point& point, std::optional<double> seconds) final;

 protected:
  static constexpr double kFailed = std::numeric_limits<double>::infinity();

  struct Evaluation {
    Point point;
    std::optional<double> seconds;  // Unset while the result is pending.
  };

  // An admitted point that is not on record.
  virtual std::optional<Point> choose() = 0;

  std::optional<Point> next_in_order();
  std::optional<Point> next_at_random();
  // The winner of a relative.
  std::optional<Point> next_winner() const;

  // In the order in which they were first met.
  const std::vector<Evaluation>& record() const { return record_; }
  const Evaluation* on_record(const Point& point) const;
  // Null if nothing has worked yet.
  const Evaluation* fastest() const;

  const Space& space_;
  const std::vector<Relative> relatives_;
  Random random_;

 private:
  Evaluation& enter(const Point& point);

  std::vector<Evaluation> record_;
  std::map<Point, size_t> places_;
  std::optional<Point> cursor_;
};

std::unique_ptr<Explorer> local_explorer(const Space& space, uint64_t seed, std::vector<Relative> relatives);
std::unique_ptr<Explorer> model_explorer(const Space& space, uint64_t seed, std::vector<Relative> relatives,
                                         const ModelConstants& constants = {});

}  // namespace hone::impl
