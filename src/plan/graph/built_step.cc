#include "plan/graph/built_step.h"

#include <algorithm>

namespace hone::impl {

size_t byte_offset(const View& view, const SizeValues& sizes) {
  const bool is_empty = std::ranges::any_of(view.shape, [&](const Size& size) { return size.at(sizes) == 0; });
  return is_empty ? 0 : bytes_of(view.type, view.offset.at(sizes));
}

BuiltStep::BuiltStep(const ScheduledStep& step, const SizeValues& sizes) : step_(&step) {
  const auto add = [&](const StepOperand& operand) {
    places_.push_back({operand.uid, operand.view.buffer, byte_offset(operand.view, sizes)});
  };
  add(step.output);
  for (const StepOperand& input : step.inputs) {
    if (!step.packs(input)) add(input);
  }
}

BuiltStep::BuiltStep(const ScheduledStep& step, const SizeValues& sizes, Plan plan) : BuiltStep(step, sizes) {
  plan_.emplace(std::move(plan));
}

BuiltStep::BuiltStep(const ScheduledStep& step, const SizeValues& sizes, const Device& device)
    : BuiltStep(step, sizes) {
  kernel_ = device.build(primitive_at(step, sizes, device.default_alignment()));
  kernel_->prepare();
}

}  // namespace hone::impl
