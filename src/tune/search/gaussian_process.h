// Regression by a Gaussian process that learns how much each feature matters.
//
// Two inputs lie apart by the weighted sum of their features' squared differences, each capped at 1: a feature from 0
// to 1 is a scale, and one of whole numbers a category. Their correlation is 1 / (1 + that sum), which mixes short and
// long ranges, so that a trend is seen through rugged ground.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace hone::impl {

using Features = std::vector<float>;

class GaussianProcess {
 public:
  struct Belief {
    double mean, deviation;
  };

  // The weights that it starts from, and leaves only on evidence.
  explicit GaussianProcess(std::span<const float> usual_weights);
  ~GaussianProcess();
  GaussianProcess(GaussianProcess&&) noexcept;

  // Replaces the data, of which there is some, and moves the weights and the noise one step towards the likeliest.
  // It takes time with the cube of the count.
  void fit(std::span<const Features> inputs, std::span<const float> targets);
  // As if this input had come out as predicted: the means stay, and the doubt near it shrinks.
  void await(const Features& input);
  std::vector<Belief> predict(std::span<const Features> inputs) const;

 private:
  class Model;  // It keeps Eigen, which is slow to compile, out of this header.
  std::unique_ptr<Model> model_;
};

}  // namespace hone::impl
