#include "tune/search/gaussian_process.h"

#include <gmock/gmock.h>

#include <cmath>

#include "tune/search/random.h"

namespace hone::impl {
namespace {

const std::vector<float> kWeights(4, 0.5F);

// Only the first feature matters.
float truth(const Features& input) { return 10 + std::sin(6 * input[0]); }

std::vector<Features> random_inputs(size_t count, uint64_t seed) {
  Random random(seed);
  std::vector<Features> inputs(count, Features(kWeights.size()));
  for (Features& input : inputs) std::ranges::generate(input, [&] { return random.share(); });
  return inputs;
}

GaussianProcess fitted(int steps) {
  const std::vector<Features> inputs = random_inputs(50, 1);
  std::vector<float> targets(inputs.size());
  std::ranges::transform(inputs, targets.begin(), truth);
  GaussianProcess process(kWeights);
  for (int step = 0; step < steps; ++step) process.fit(inputs, targets);
  return process;
}

double mean_error(const GaussianProcess& process) {
  const std::vector<Features> inputs = random_inputs(37, 2);
  const std::vector<GaussianProcess::Prediction> predictions = process.predict(inputs);
  double sum = 0;
  for (size_t i = 0; i < inputs.size(); ++i) sum += std::abs(predictions.at(i).mean - truth(inputs[i]));
  return sum / inputs.size();
}

TEST(GaussianProcess, LearnsWhichFeaturesMatter) {
  EXPECT_LT(mean_error(fitted(40)), 0.05);
  EXPECT_LT(mean_error(fitted(40)), mean_error(fitted(1)) / 3);
}

TEST(GaussianProcess, AnAwaitedInputLessensTheDoubtAndKeepsTheMean) {
  GaussianProcess process = fitted(1);
  const std::vector<Features> far{{0.5, 3, 3, 3}};
  const GaussianProcess::Prediction before = process.predict(far).front();
  process.add_pending(far.front());
  EXPECT_NEAR(process.predict(far).front().mean, before.mean, 1e-4);
  EXPECT_LT(process.predict(far).front().deviation, before.deviation / 2);
}

}  // namespace
}  // namespace hone::impl
