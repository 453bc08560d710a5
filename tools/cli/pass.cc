#include "tools/cli/pass.h"

#include <algorithm>

#include "base/cancellation.h"
#include "base/stopwatch.h"
#include "tune/measure/kernel_runner.h"
#include "tune/measure/rounds.h"
#include "tune/measure/sampling.h"
#include "verify/test_data.h"

namespace hone::impl::cli {

Pass::Pass(const Device& device, std::vector<Plan> plans, bool own_layouts)
    : device_(device), plans_(std::move(plans)), seconds_(plans_.size()) {
  std::vector<std::vector<Layer>> variants(plans_.size());
  size_t workspace = 0;
  for (size_t i = 0; i < plans_.size(); ++i) {
    variants[i].push_back({&plans_[i], nullptr});
    workspace = std::max(workspace, plans_[i].workspace_size());
    if (!own_layouts) continue;
    for (const std::shared_ptr<const Kernel>& variant : plans_[i].kernel().in_own_layouts()) {
      // On a GPU a variant only leaves out a kernel, and others may be timing there, so it needs no race.
      if (device.is_accelerator()) variants[i].clear();
      variants[i].push_back({&plans_[i], variant});
      workspace = std::max(workspace, variant->workspace_size());
    }
  }
  workspace_ = Buffer(device, workspace);
  Cancellation::run(interrupted, [&] {
    std::vector<std::byte> host;  // One for all tensors, as fresh memory takes longer to map than to fill.
    for (size_t i = 0; i < plans_.size() && !interrupted(); ++i) {
      for (Layer& layer : variants[i]) add_launches(layer, host);
      layers_.push_back(fastest_of(std::move(variants[i])));
    }
  });
}

// A variant packs each tensor for which it states a size.
void Pass::add_launches(Layer& layer, std::vector<std::byte>& host) const {
  const Problem& problem = layer.plan->problem();
  const TestData data(problem, DataKind::real);
  layer.launches.assign(problem.count, {.workspace = {workspace_.data()}, .denormals = layer.plan->denormals()});
  for (const int64_t id : used_uids(problem)) {
    if (interrupted()) return;
    host.assign(tensor_of(problem, id).bytes(), {});
    if (!is_output(id)) data.fill(id, host.data(), device_);
    for (Launch& launch : layer.launches) {
      if (interrupted()) return;
      if (id == uid::d && uses(problem, uid::c)) {
        launch.tensors[id] = launch.tensors[uid::c];
      } else if (layer.variant ? layer.variant->constant_size(id) > 0 : id == uid::b && problem.const_b) {
        launch.tensors[id] = {
            layer.buffers.emplace_back(pack_constant(device_, layer.kernel(), id, host.data())).data()};
      } else {
        launch.tensors[id] = {layer.buffers.emplace_back(device_, host.size()).data()};
        if (!host.empty()) device_.upload(launch.tensors[id], host.data(), host.size());
      }
    }
  }
}

Pass::Layer Pass::fastest_of(std::vector<Layer> variants) const {
  constexpr RoundLimits kLimits{.fewest = 5, .most = 101, .seconds = 0.05};
  if (variants.size() == 1) return std::move(variants.front());
  let_threads_sleep();
  Rounds rounds(variants.size());
  const Stopwatch watch;
  // Each is timed in its second run, so that none finds the caches as another left them.
  rounds.run_while([&](size_t i) { return run(variants[i]) ? run(variants[i]) : std::nullopt; },
                   [&] { return !interrupted() && kLimits.want_another(rounds.count(), watch.seconds()); });
  size_t best = 0;
  for (size_t i = 1; i < variants.size() && !interrupted(); ++i) {
    if (quantile(rounds.samples_of(i), 0.5) < quantile(rounds.samples_of(best), 0.5)) best = i;
  }
  return std::move(variants[best]);
}

// An interrupt is never taken back, so no launch runs that an interrupt has left without its tensors.
std::optional<double> Pass::run(const Layer& layer) const {
  if (interrupted()) return std::nullopt;
  // The two events around a timing take as long as a small kernel, so on a GPU several occurrences share them. The host
  // can enqueue this many while the device is held, so the device never waits for it.
  const size_t together = device_.is_accelerator() ? 6 : 1;
  double sum = 0;
  for (std::span<const Launch> left = layer.launches; !left.empty();) {
    if (interrupted()) return std::nullopt;
    const std::span<const Launch> group = left.first(std::min(together, left.size()));
    sum += device_.time([&] {
      for (const Launch& launch : group) layer.kernel().run(launch);
    });
    left = left.subspan(group.size());
  }
  return sum;
}

std::optional<double> Pass::sample() {
  // A GPU's own clock sees little of what else the machine does, so a few repeats are enough there.
  constexpr RoundLimits kOnCpu{.fewest = 3, .most = 1000, .seconds = 0.25};
  constexpr RoundLimits kOnGpu{.fewest = 3, .most = 9, .seconds = 0.25};
  const RoundLimits limits = device_.is_accelerator() ? kOnGpu : kOnCpu;
  if (interrupted()) return std::nullopt;
  if (!device_.is_accelerator()) let_threads_sleep();
  for (const Layer& layer : layers_) run(layer);
  Rounds repeats(plans_.size(), Rounds::Order::fixed);
  const Stopwatch watch;  // The host's clock: on a GPU, timing a short kernel takes many times as long as running it.
  repeats.run_while([&](size_t layer) { return run(layers_[layer]); },
                    [&] { return !interrupted() && limits.want_another(repeats.count(), watch.seconds()); });
  for (size_t layer = 0; layer < plans_.size(); ++layer) {
    const std::vector<double> samples = repeats.samples_of(layer);
    if (samples.empty()) continue;
    const double median = quantile(samples, 0.5) / double(plans_[layer].problem().count);
    if (seconds_[layer] == 0 || median < seconds_[layer]) seconds_[layer] = median;
  }
  const std::vector<double> totals = repeats.totals();
  return totals.empty() ? std::nullopt : std::optional(quantile(totals, 0.5));
}

void Pass::time_all(std::span<Pass> passes, const std::function<void()>& before_each_round) {
  constexpr size_t kRounds = 6;
  Rounds rounds(passes.size());
  const auto another = [&] {
    if (rounds.count() == kRounds) return false;
    before_each_round();
    return true;
  };
  rounds.run_while([&](size_t i) { return passes[i].sample(); }, another);
  for (size_t i = 0; i < passes.size(); ++i) {
    const std::vector<double> samples = rounds.samples_of(i);
    passes[i].total_ = samples.empty() ? 0 : std::ranges::min(samples);
  }
}

}  // namespace hone::impl::cli
