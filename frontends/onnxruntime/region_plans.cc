#include "frontends/onnxruntime/region_plans.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/cpu/cpu_device.h"
#include "base/fail.h"
#include "base/log.h"

namespace hone::impl::provider {
namespace {

using translation::SourceTensor;

CallPlan call_plan_of(GraphPlan plan, std::span<const SourceTensor> tensors, const std::vector<bool>& pinned) {
  CallPlan call{std::move(plan), {}, {}};
  for (size_t i = 0; i < tensors.size(); ++i)
    call.inputs.push_back({tensors[i].extents, pinned[i] ? std::optional(copy_of(tensors[i])) : std::nullopt});
  const Graph& graph = call.plan.graph();
  for (const Port& port : graph.ports()) {
    if (port.role == Role::output)
      call.output_extents.push_back(evaluate(graph.tensor(port.tensor).shape, call.plan.sizes()));
  }
  return call;
}

}  // namespace

bool CallPlan::suits(std::span<const SourceTensor> tensors) const {
  return std::ranges::equal(inputs, tensors, [](const Input& input, const SourceTensor& tensor) {
    return input.extents == tensor.extents &&
           (!input.pinned || bytes_in(tensor) == 0 ||
            std::memcmp(input.pinned->load().get(), tensor.load().get(), bytes_in(tensor)) == 0);
  });
}

RegionPlans::RegionPlans(std::shared_ptr<Context> context, Region region, std::optional<Signature> signature)
    : context_(std::move(context)), region_(std::move(region)) {
  if (signature) {
    auto [translation, pinned] = region_.translated(*signature);
    foreseen_.emplace(
        Foreseen{std::move(*signature), planned(std::move(translation), context_->options), std::move(pinned)});
  }
  keep_weights();
}

GraphPlan RegionPlans::planned(translation::Translation translation, const Options& options) const {
  GraphPlan plan(context_, std::move(translation.graph), options, {.takes_alike = true});
  for (const auto& [uid, load] : translation.constants) plan.set_constant(uid, load().get());
  return plan;
}

void RegionPlans::keep_weights() {
  constexpr size_t kSmall = 64 << 10;
  for (auto& [name, weight] : region_.weights) {
    if (!foreseen_ || bytes_in(weight) <= kSmall)
      weight = copy_of(weight);
    else
      weight.load = []() -> translation::Elements { fail(Status::unsupported, "the weights are gone"); };
  }
}

CallPlan RegionPlans::new_plan_for(std::span<const SourceTensor> tensors) const {
  std::string surprise = "their shapes were not known";
  if (foreseen_) {
    try {
      const std::optional<SizeValues> sizes = foreseen_->signature.sizes_of(tensors);
      if (sizes) return call_plan_of(foreseen_->plan.reshape(*sizes), tensors, foreseen_->pinned);
      surprise = "they are not as the model declares them";
    } catch (const Error& error) {
      if (error.code() == Status::out_of_memory) throw;
      surprise = error.what();
    }
  }
  if (info_wanted())
    log_info(fmt::format("{}: planned for the inputs of this call: {}",
                         label_of(region_.nodes[0], region_.nodes.size()), surprise));
  auto [translation, pinned] =
      region_.translated(tensors, foreseen_ ? foreseen_->pinned : std::vector<bool>(tensors.size()));
  Options options = context_->options;
  options.mode = Mode::heuristic;
  CallPlan call = call_plan_of(planned(std::move(translation), options), tensors, pinned);
  cpu::end_threads(*context_->device);
  return call;
}

std::shared_ptr<const CallPlan> RegionPlans::plan_for(std::span<const SourceTensor> tensors) {
  constexpr size_t kMostKept = 128;
  std::unique_lock lock(mutex_);
  const auto known = std::ranges::find_if(recent_, [&](const auto& call) { return call->suits(tensors); });
  if (known != recent_.end()) {
    recent_.splice(recent_.begin(), recent_, known);
    return recent_.front();
  }
  lock.unlock();
  auto call = std::make_shared<const CallPlan>(new_plan_for(tensors));
  lock.lock();
  recent_.push_front(call);
  if (recent_.size() > kMostKept) recent_.pop_back();
  return call;
}

}  // namespace hone::impl::provider
