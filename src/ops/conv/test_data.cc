// What test data and miniatures need to know of a convolution.
#include "ops/conv/conv.h"

namespace hone::impl {

SumLayout ConvDefinition::sum_layout(const Problem& problem) const {
  const ConvShape& s = problem.conv;
  const bool forward = s.dir == Direction::fprop, wgrad = s.dir == Direction::wgrad;
  return {.activations = wgrad ? uid::b : uid::a,
          .depth = wgrad ? s.n : (forward ? s.c : s.k) / s.groups,
          .activations_reduce_channels = !wgrad,
          .weights_reduce_channels = forward,
          .other_dim = Tensor::kOuter,
          .outputs_per_activation = volume(s.filter),
          .columns = (forward ? s.k : s.c) / s.groups};
}

// The image and the filter keep their sizes, since neighbouring outputs share inputs.
Repetitions ConvDefinition::shrink(Problem& problem) const {
  ConvShape& s = problem.conv;
  const auto unless_summed = [&](int64_t size, Direction summed_in) {
    return s.dir == summed_in ? RepeatedAxis::kept(size) : RepeatedAxis::shortened(size);
  };
  const RepeatedAxis images = unless_summed(s.n, Direction::wgrad), groups = RepeatedAxis::shortened(s.groups);
  const RepeatedAxis inputs = unless_summed(s.c / s.groups, Direction::fprop);
  const RepeatedAxis outputs = unless_summed(s.k / s.groups, Direction::dgrad);
  const Repetition x{{images}, {RepeatedAxis::kept(s.in.back())}, {groups, inputs}};
  const Repetition w{{groups, outputs}, {RepeatedAxis::kept(s.filter.back())}, {inputs}};
  const Repetition y{{images}, {RepeatedAxis::kept(s.out().back())}, {groups, outputs}};
  s.n = images.period;
  s.groups = groups.period;
  s.c = groups.period * inputs.period;
  s.k = groups.period * outputs.period;
  s.layout = Layout::nhwc;
  if (s.dir == Direction::fprop) return {x, w, y};
  return s.dir == Direction::dgrad ? Repetitions{y, w, x} : Repetitions{y, x, w};
}

}  // namespace hone::impl
