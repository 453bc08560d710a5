// A small residual network through the public API, with the same in plain loops.
#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "hone/graph.hpp"

namespace hone {

inline std::vector<float> noise(size_t count, unsigned seed, float least = -1, float most = 1) {
  std::mt19937 random(seed);
  std::vector<float> values(count);
  for (float& value : values) value = std::uniform_real_distribution(least, most)(random);
  return values;
}

class SmallCnn {
 public:
  static constexpr int64_t kColours = 3, kSide = 8, kChannels = 8, kClasses = 5, kImage = kColours * kSide * kSide;

  // With `least` below `most`, the size `batch` is a range.
  explicit SmallCnn(int64_t least = 2, int64_t most = 2, int64_t classes = kClasses) : classes_(classes) {
    const Size batch = least < most ? graph.add_size("batch", least, most) : most;
    const Tensor x = graph.input("x", {batch, kColours, kSide, kSide});
    const Tensor w1 = weight("w1", {kChannels, kColours, 3, 3}), w2 = weight("w2", {kChannels, kChannels, 3, 3});
    const Tensor scale = weight("scale", {kChannels}), shift = weight("shift", {kChannels});
    const Tensor mean = weight("mean", {kChannels}), variance = weight("variance", {kChannels}, 0.5F);
    const Tensor b2 = weight("b2", {kChannels}), w3 = weight("w3", {kChannels, classes}), b3 = weight("b3", {classes});
    const Tensor stem = graph.relu(graph.batch_norm(graph.conv(x, w1, {.pad = {1}}), scale, shift, mean, variance));
    const Tensor block = graph.relu(graph.conv(stem, w2, {.bias = b2, .pad = {1}}) + stem);
    const Tensor pooled = graph.global_average_pool(graph.max_pool(block, {2}, {.stride = {2}}));
    input = x.uid();
    output = graph.output(graph.matmul(graph.reshape(pooled, {batch, -1}), w3) * 0.5 + b3, "logits");
  }

  void set_constants(Plan& plan) const {
    for (const auto& [name, values] : weights) plan.set_constant(graph.tensor(name).uid(), values.data());
  }

  Plan plan(const Context& context, std::string_view options = {}) const {
    Plan made(context, graph, options);
    set_constants(made);
    return made;
  }

  // Executes the plan, which is for this batch, and compares its result with that of the loops.
  void expect_right(const Context& context, const Plan& plan, int64_t batch = 2, void* queue = nullptr) const {
    const std::vector<float> images = noise(batch * kImage, unsigned(batch));
    std::vector<float> logits(batch * classes_, NAN), expected;
    Buffer x(context, images.size() * sizeof(float));
    const Buffer y(context, logits.size() * sizeof(float)), workspace(context, plan.workspace_size());
    x.upload(images.data());
    plan.execute({{{input, x.data()}, {output, y.data()}}, workspace.data()}, queue);
    y.download(logits.data());
    for (int64_t n = 0; n < batch; ++n) append_logits(&images[n * kImage], expected);
    EXPECT_THAT(logits, ::testing::Pointwise(::testing::FloatNear(2e-3F), expected)) << plan.describe();
  }

  Graph graph;
  std::map<std::string, std::vector<float>> weights;
  int64_t input, output;

 private:
  static constexpr int64_t kPixels = kSide * kSide;

  Tensor weight(const std::string& name, const std::vector<int64_t>& shape, float least = -1) {
    size_t count = 1;
    for (const int64_t extent : shape) count *= extent;
    const auto seed = unsigned(100 + weights.size());
    weights[name] = noise(count, seed, least);
    return graph.constant(name, Shape(shape.begin(), shape.end()));
  }

  static std::vector<double> convolved(const std::vector<double>& x, const std::vector<float>& w) {
    const int64_t channels = std::ssize(x) / kPixels;
    std::vector<double> y(kChannels * kPixels);
    for (int64_t at = 0; at < std::ssize(y); ++at) {
      for (int64_t tap = 0; tap < channels * 9; ++tap) {
        const int64_t row = at % kPixels / kSide + tap % 9 / 3 - 1, column = at % kSide + tap % 3 - 1;
        if (row < 0 || row >= kSide || column < 0 || column >= kSide) continue;
        y[at] += x[tap / 9 * kPixels + row * kSide + column] * w[at / kPixels * channels * 9 + tap];
      }
    }
    return y;
  }

  void append_logits(const float* image, std::vector<float>& logits) const {
    std::vector<double> stem = convolved({image, image + kImage}, weights.at("w1"));
    const auto of_channel = [&](const char* name, int64_t at) { return double(weights.at(name)[at / kPixels]); };
    for (int64_t at = 0; at < std::ssize(stem); ++at) {
      const double normal = (stem[at] - of_channel("mean", at)) / std::sqrt(of_channel("variance", at) + 1e-5);
      stem[at] = std::max(normal * of_channel("scale", at) + of_channel("shift", at), 0.0);
    }
    std::vector<double> block = convolved(stem, weights.at("w2")), pooled(kChannels);
    for (int64_t at = 0; at < std::ssize(block); ++at)
      block[at] = std::max(block[at] + of_channel("b2", at) + stem[at], 0.0);
    for (int64_t at = 0; at < std::ssize(block); at += 2) {
      if (at / kSide % 2 != 0) continue;
      pooled[at / kPixels] +=
          std::max({block[at], block[at + 1], block[at + kSide], block[at + kSide + 1]}) * 4 / kPixels;
    }
    for (int64_t k = 0; k < classes_; ++k) {
      double sum = 0;
      for (int64_t c = 0; c < kChannels; ++c) sum += pooled[c] * weights.at("w3")[c * classes_ + k];
      logits.push_back(float(sum * 0.5 + weights.at("b3")[k]));
    }
  }

  int64_t classes_;
};

}  // namespace hone
