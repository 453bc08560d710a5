// Regression by a Gaussian process that learns how much each feature matters.
//
// Two inputs lie apart by the weighted sum of their features' squared differences, each capped at 1: a feature from 0
// to 1 is a scale, and one of whole numbers a category. Their correlation is 1 / (1 + that sum), which mixes short and
// long ranges, so that a trend shows even where neighbours differ much.
//
// An input may also bring guesses at its target. The process models what is left of the targets once those are taken
// off, each with a factor that starts at 1 and is fitted too, so that a bad guess soon counts for little.
#pragma once

#include <memory>
#include <span>
#include <vector>

namespace hone::impl {

class GaussianProcess {
 public:
  struct Input {
    std::vector<float> features, guesses = {};
  };
  struct Prediction {
    double mean, deviation;
  };

  // These are the centres of the weights' priors.
  explicit GaussianProcess(std::span<const float> prior_weights);
  ~GaussianProcess();
  GaussianProcess(GaussianProcess&&) noexcept;

  // Replaces the data, of which there is some, and takes one gradient step on the weights and the noise.
  // It takes time with the cube of the count.
  void fit(std::span<const Input> inputs, std::span<const float> targets);
  // As if this input had come out as predicted: the means stay, and the variance near it shrinks.
  void add_pending(const Input& input);
  std::vector<Prediction> predict(std::span<const Input> inputs) const;

 private:
  class Model;  // It keeps Eigen, which is slow to compile, out of this header.
  std::unique_ptr<Model> model_;
};

}  // namespace hone::impl
