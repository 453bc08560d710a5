#include "tools/cli/pass.h"

#include <algorithm>
#include <numeric>

#include "base/cancellation.h"
#include "base/stopwatch.h"
#include "tune/measure/kernel_runner.h"
#include "verify/test_data.h"

namespace hone::impl::cli {
namespace {

void keep_lower_median(double& best, std::vector<double> samples) {
  if (samples.empty()) return;
  std::ranges::sort(samples);
  const double median = samples[samples.size() / 2];
  if (best == 0 || median < best) best = median;
}

}  // namespace

Pass::Pass(const Device& device, std::vector<Plan> plans)
    : device_(device), plans_(std::move(plans)), launches_(plans_.size()), seconds_(plans_.size()) {
  size_t workspace = 0;
  for (const Plan& plan : plans_) workspace = std::max(workspace, plan.workspace_size());
  workspace_ = Buffer(device, workspace);
  Cancellation::run(interrupted, [&] {
    for (size_t layer = 0; layer < plans_.size() && !interrupted(); ++layer) add_launches(layer);
  });
}

void Pass::add_launches(size_t layer) {
  const Problem& problem = plans_[layer].problem();
  const TestData data(problem, DataKind::real);
  launches_[layer].assign(problem.count, {.workspace = {workspace_.data()}});
  for (const int64_t id : used_uids(problem)) {
    if (interrupted()) return;
    std::vector<std::byte> host(tensor_of(problem, id).bytes());
    if (!is_output(id)) data.fill(id, host.data(), device_);
    for (Launch& launch : launches_[layer]) {
      if (interrupted()) return;
      if (id == uid::d && uses(problem, uid::c)) {
        launch.tensors[id] = launch.tensors[uid::c];
      } else if (id == uid::b && problem.const_b) {
        launch.tensors[id] = {
            buffers_.emplace_back(pack_constant(device_, plans_[layer].kernel(), id, host.data())).data()};
      } else {
        launch.tensors[id] = {buffers_.emplace_back(device_, host.size()).data()};
        if (!host.empty()) device_.upload(launch.tensors[id], host.data(), host.size());
      }
    }
  }
}

// An interrupt is never taken back, so no launch runs that an interrupt has left without its tensors.
std::vector<double> Pass::run() const {
  std::vector<double> seconds;
  seconds.reserve(plans_.size());
  for (size_t layer = 0; layer < plans_.size() && !interrupted(); ++layer) {
    double sum = 0;
    for (const Launch& launch : launches_[layer]) {
      if (interrupted()) return seconds;
      sum += device_.time([&] { plans_[layer].kernel().run(launch); });
    }
    seconds.push_back(sum);
  }
  return seconds;
}

void Pass::take_turn() {
  constexpr double kTurn = 0.25;
  if (interrupted()) return;
  let_threads_sleep();
  run();
  std::vector<std::vector<double>> layers(plans_.size());
  std::vector<double> passes;
  // By the host's clock: on a GPU, timing a short kernel takes many times as long as running it.
  for (const Stopwatch watch; passes.size() < 3 || (watch.seconds() < kTurn && passes.size() < 1000);) {
    const std::vector<double> seconds = run();
    for (size_t i = 0; i < seconds.size(); ++i) layers[i].push_back(seconds[i] / double(plans_[i].problem().count));
    if (seconds.size() < plans_.size()) break;
    passes.push_back(std::accumulate(seconds.begin(), seconds.end(), 0.0));
  }
  keep_lower_median(total_, std::move(passes));
  for (size_t i = 0; i < layers.size(); ++i) keep_lower_median(seconds_[i], std::move(layers[i]));
}

}  // namespace hone::impl::cli
