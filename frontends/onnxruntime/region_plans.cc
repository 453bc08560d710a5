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

// Each source is let go of as soon as it is packed.
void set_constants(GraphPlan& plan, std::vector<translation::Translation::Constant> constants) {
  for (auto& [uid, load] : constants) {
    if (plan.needs_constant(uid)) plan.set_constant(uid, load().get());
    load = nullptr;
  }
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
  std::set<std::string> given;
  if (signature) {
    auto [translation, pinned] = region_.translated(*signature);
    first_.emplace(context_, std::move(translation.graph), context_->options);
    unpacked_ = std::move(translation.constants);
    for (const auto& constant : unpacked_) given.insert(first_->graph().find_port(constant.uid)->name);
    forms_.push_back(std::make_shared<Form>(Form{std::move(*signature), *first_, std::move(pinned)}));
  }
  keep_weights(given);
}

void RegionPlans::pack_weights() {
  if (first_) set_constants(*first_, std::exchange(unpacked_, {}));
  cpu::end_threads(*context_->device);
}

void RegionPlans::keep_weights(const std::set<std::string>& given) {
  constexpr size_t kSmall = 64 << 10;
  for (auto& entry : region_.weights) {
    SourceTensor& weight = entry.second;
    if (!given.contains(translation::tensor_name(entry.first)) || bytes_in(weight) <= kSmall) {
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

std::optional<CallPlan> RegionPlans::Form::plan_for(std::span<const SourceTensor> tensors, std::string& why) const {
  try {
    if (const std::optional<SizeValues> sizes = signature.sizes_of(tensors))
      return call_plan_of(plan.reshape(*sizes), tensors, pinned);
    why = "they are not as the model declares them";
  } catch (const Error& error) {
    why = error.what();
  }
  return std::nullopt;
}

GraphPlan RegionPlans::later_plan(translation::Translation translation) {
  std::unique_lock lock(mutex_);
  const std::optional<GraphPlan> parent = first_;
  lock.unlock();
  GraphPlan plan = parent ? GraphPlan(*parent, std::move(translation.graph))
                          : GraphPlan(context_, std::move(translation.graph), without_timing(context_->options));
  set_constants(plan, std::move(translation.constants));
  cpu::end_threads(*context_->device);
  lock.lock();
  if (!first_) first_ = plan;
  return plan;
}

std::optional<CallPlan> RegionPlans::plan_in_new_form(const Signature& foreseen,
                                                      std::span<const SourceTensor> tensors) {
  try {
    Signature signature = foreseen.widened_to(tensors);
    auto [translation, pinned] = region_.translated(signature);
    const auto form =
        std::make_shared<const Form>(Form{std::move(signature), later_plan(std::move(translation)), std::move(pinned)});
    std::string ignored;
    std::optional<CallPlan> call = form->plan_for(tensors, ignored);
    const std::lock_guard lock(mutex_);
    if (call) forms_.push_back(form);
    return call;
  } catch (const Error&) {
    return std::nullopt;  // If the call is at fault, its exact translation says so more clearly.
  }
}

CallPlan RegionPlans::new_plan_for(std::span<const SourceTensor> tensors) {
  constexpr size_t kMostForms = 8;
  std::unique_lock lock(mutex_);
  const std::vector<std::shared_ptr<const Form>> forms = forms_;
  lock.unlock();
  std::string why = "they were not known before";
  for (const std::shared_ptr<const Form>& form : forms) {
    if (std::optional<CallPlan> call = form->plan_for(tensors, why)) return std::move(*call);
  }
  if (info_wanted())
    log_info(fmt::format("{}: planned for the inputs of this call: {}",
                         label_of(region_.nodes[0], region_.nodes.size()), why));
  if (!forms.empty() && forms.size() < kMostForms) {
    if (std::optional<CallPlan> call = plan_in_new_form(forms[0]->signature, tensors)) return std::move(*call);
  }
  auto [translation, pinned] =
      region_.translated(tensors, forms.empty() ? std::vector<bool>(tensors.size()) : forms[0]->pinned);
  return call_plan_of(later_plan(std::move(translation)), tensors, pinned);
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
