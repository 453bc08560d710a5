#include "tune/search/gaussian_process.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tune/search/random.h"

namespace hone::impl {
namespace {

using Input = GaussianProcess::Input;

const std::vector<float> kWeights(4, 0.5F);

// Only the first feature matters.
float truth(const Input& input) { return 10 + std::sin(6 * input.features[0]); }

std::vector<Input> random_inputs(size_t count, uint64_t seed) {
  Random random(seed);
  std::vector<Input> inputs(count, {std::vector<float>(kWeights.size())});
  for (Input& input : inputs) std::ranges::generate(input.features, [&] { return random.share(); });
  return inputs;
}

GaussianProcess fitted(int steps) {
  const std::vector<Input> inputs = random_inputs(50, 1);
  std::vector<float> targets(inputs.size());
  std::ranges::transform(inputs, targets.begin(), truth);
  GaussianProcess process(kWeights);
  for (int step = 0; step < steps; ++step) process.fit(inputs, targets);
  return process;
}

double mean_error(const GaussianProcess& process) {
  const std::vector<Input> inputs = random_inputs(37, 2);
  const std::vector<GaussianProcess::Prediction> predictions = process.predict(inputs);
  double sum = 0;
  for (size_t i = 0; i < inputs.size(); ++i) sum += std::abs(predictions.at(i).mean - truth(inputs[i]));
  return sum / inputs.size();
}

TEST(GaussianProcess, LearnsWhichFeaturesMatter) {
  EXPECT_LT(mean_error(fitted(40)), 0.05);
  EXPECT_LT(mean_error(fitted(40)), mean_error(fitted(1)) / 3);
}

TEST(GaussianProcess, FitsTheFactorOfAGuess) {
  for (const float factor : {1.0F, -2.0F}) {
    std::vector<Input> inputs = random_inputs(12, 1);
    std::vector<float> targets;
    for (Input& input : inputs) input.guesses = {factor * targets.emplace_back(truth(input))};
    GaussianProcess process(kWeights);
    for (int step = 0; step < 5; ++step) process.fit(inputs, targets);
    const std::vector<Input> far{{{9, 9, 9, 9}, {factor * 13}}};
    EXPECT_NEAR(process.predict(far).front().mean, 13, 0.1);
  }
}

TEST(GaussianProcess, AnAwaitedInputLessensTheDoubtAndKeepsTheMean) {
  GaussianProcess process = fitted(1);
  const std::vector<Input> far{{{0.5, 3, 3, 3}}};
  const GaussianProcess::Prediction before = process.predict(far).front();
  process.add_pending(far.front());
  EXPECT_NEAR(process.predict(far).front().mean, before.mean, 1e-4);
  EXPECT_LT(process.predict(far).front().deviation, before.deviation / 2);
}

}  // namespace
}  // namespace hone::impl
