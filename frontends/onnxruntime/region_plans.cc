#include "frontends/onnxruntime/region_plans.h"

#include <algorithm>
#include <cstring>
#include <mutex>

#include "backends/cpu/cpu_device.h"
#include "base/fail.h"
#include "base/log.h"
#include "base/words.h"
#include "plan/graph/step_plans.h"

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

GraphPlan with_constants(GraphPlan plan, const translation::Translation& translation) {
  for (const auto& [uid, load] : translation.constants) {
    if (plan.needs_constant(uid)) plan.set_constant(uid, load().get());
  }
  return plan;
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
    first_.emplace(context_, std::move(translation.graph), context_->options, Hooks{.takes_alike = true});
    unpacked_ = std::move(translation.constants);
    foreseen_.emplace(Foreseen{std::move(*signature), *first_, std::move(pinned)});
  }
  keep_weights();
}

void RegionPlans::pack_weights() {
  for (auto& [uid, load] : std::exchange(unpacked_, {})) {
    if (first_->needs_constant(uid)) first_->set_constant(uid, load().get());
    load = nullptr;
  }
  cpu::end_threads(*context_->device);
}

void RegionPlans::keep_weights() {
  constexpr size_t kSmall = 64 << 10;
  for (auto& entry : region_.weights) {
    SourceTensor& weight = entry.second;
    if (!foreseen_ || bytes_in(weight) <= kSmall) {
      weight = copy_of(weight);
      continue;
    }
    weight.load = [name = entry.first]() -> translation::Elements {
      fail(Status::unsupported,
           "these shapes need the weight '{}' in another form than the declared shapes did, and it is gone",
           printable(name, 200));
    };
  }
}

CallPlan RegionPlans::new_plan_for(std::span<const SourceTensor> tensors) {
  if (!foreseen_) return exact_plan_for(tensors, "they were not known before");
  const std::optional<SizeValues> sizes = foreseen_->signature.sizes_of(tensors);
  if (!sizes) return exact_plan_for(tensors, "they are not as the model declares them");
  try {
    return call_plan_of(foreseen_->plan.reshape(*sizes), tensors, foreseen_->pinned);
  } catch (const Error& error) {
    if (error.code() == Status::out_of_memory) throw;
    return exact_plan_for(tensors, error.what());
  }
}

CallPlan RegionPlans::exact_plan_for(std::span<const SourceTensor> tensors, std::string_view why) {
  if (info_wanted())
    log_info(fmt::format("{}: planned for the inputs of this call: {}",
                         label_of(region_.nodes[0], region_.nodes.size()), why));
  auto [translation, pinned] =
      region_.translated(tensors, foreseen_ ? foreseen_->pinned : std::vector<bool>(tensors.size()));
  std::unique_lock lock(mutex_);
  const std::optional<GraphPlan> parent = first_;
  lock.unlock();
  const GraphPlan plan =
      with_constants(parent ? GraphPlan(*parent, std::move(translation.graph))
                            : GraphPlan(context_, std::move(translation.graph), without_timing(context_->options)),
                     translation);
  cpu::end_threads(*context_->device);
  lock.lock();
  if (!first_) first_ = plan;
  lock.unlock();
  return call_plan_of(plan, tensors, pinned);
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
