// From a problem with ranges and options to a plan that can be reshaped.
//
// One packed copy of the constants serves all sizes, so their format is chosen first. Tuning searches the pivot size
// freely. Each format that it has timed is then judged for the whole range by the cost model, corrected by that time.
// The other samples are searched within the best format. Every sample is stored as the ordinary problem that it is, and
// one more entry, under the text with the ranges, says that the range was tuned.
//
// - The format must serve both ends of the ranges. So a strided convolution whose `in` starts below its filter's size
//   cannot use Winograd. If no format serves both, B is kept as it was given, and packed in each run.
// - A range takes the samples and the format of a wider one that was tuned. An open range takes whatever the store has
//   for its problem, at any size. mode=frozen accepts both.
// - With `tag`, the tag names the candidate of one sample or of the upper ends, and the other sizes are fitted from it.
// - With stable_wins, a sample counts for the range only once it is stored.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "plan/neighbours.h"
#include "plan/planner.h"
#include "plan/range_sizes.h"
#include "plan/reshaper.h"

namespace hone::impl {

class RangePlanner {
 public:
  RangePlanner(std::shared_ptr<Context> context, Problem problem, Options options, Hooks hooks = {});

  // These three are as a Planner's.
  Plan plan();
  bool is_tuned() const;
  bool cut_short() const { return cut_short_; }

 private:
  bool is_tuning() const { return options_.mode == Mode::tune || options_.mode == Mode::retune; }
  Selector selector_at(const RuntimeSizes& sizes, std::optional<PackedFormat> format) const;
  std::vector<Sample> stored_at(const RuntimeSizes& sizes, const std::optional<PackedFormat>& format,
                                size_t most) const;
  std::optional<Sample> stored_sample(const RuntimeSizes& sizes, const std::optional<PackedFormat>& format) const;
  std::optional<Sample> estimated_sample(const RuntimeSizes& sizes, const std::optional<PackedFormat>& format) const;

  // The mean logarithm of the estimates for the samples, with the surcharge for its bytes. Nothing unless the format
  // serves the whole range.
  std::optional<double> cost_of(const PackedFormat& format) const;
  double surcharge_of(const Sample& sample) const;
  // The formats that serve the whole range, the best first: those of the defaults, or those that were timed at one
  // size.
  std::vector<PackedFormat> estimated_formats() const;
  std::vector<PackedFormat> measured_formats(const RuntimeSizes& measured) const;
  // The one that tuning keeps to.
  std::optional<PackedFormat> format_to_tune() const;

  void tune();
  RangeChoices tagged_choices() const;
  RangeChoices look_up();
  // The sizes at which the problem was tuned and that count for these ranges, the nearest to the pivot first.
  std::vector<RuntimeSizes> stored_sizes() const;
  // From now on, the results of alike problems stand in for its own. Returns their sizes, which may be none.
  std::vector<RuntimeSizes> adopt_alike();
  // `covered` says whether the store has a tuned range that holds this one.
  RangeChoices look_up_own(bool covered);
  RangeChoices completed(std::optional<PackedFormat> format, std::vector<Sample> samples) const;

  const Stopwatch watch_;
  const std::shared_ptr<Context> context_;
  const Problem problem_;
  const Options options_;
  Hooks hooks_;
  const RangeSizes sizes_;
  Problem planned_;
  std::optional<PackedFormat> untuned_format_;
  std::vector<AlikeSize> alike_;
  Source source_ = Source::stored;
  std::string why_;
  bool cut_short_ = false;
};

}  // namespace hone::impl
