// A step of a schedule at one size, with its kernel.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/fail.h"
#include "partition/schedule.h"
#include "plan/plan.h"

namespace hone::impl {

// The scheduled step must outlive it.
class BuiltStep {
 public:
  // For a problem, whose plan at these sizes is given.
  BuiltStep(const ScheduledStep& step, const SizeValues& sizes, Plan plan);
  // For a primitive.
  BuiltStep(const ScheduledStep& step, const SizeValues& sizes, const Device& device);

  const ScheduledStep& scheduled() const { return *step_; }
  const Plan* plan() const { return plan_ ? &*plan_ : nullptr; }
  size_t workspace_size() const { return plan_ ? plan_->workspace_size() : kernel_->workspace_size(); }

  // `address_of` gives the start of a buffer.
  template <class AddressOf>
  void run(const AddressOf& address_of, Address workspace, void* queue) const {
    Launch launch{.workspace = workspace, .queue = queue};
    for (const auto& [id, buffer, offset] : places_) {
      const Address start = address_of(buffer);
      launch.tensors[id] = {start.data, start.offset + offset};
    }
    try {
      plan_ ? plan_->run(launch) : kernel_->run(launch);
    } catch (const Error& error) {
      fail(error.code(), "{}: {}", step_->label.text(), error.what());
    }
  }

 private:
  struct OperandPlace {
    int64_t uid;
    BufferId buffer;
    size_t offset;  // In bytes.
  };

  BuiltStep(const ScheduledStep& step, const SizeValues& sizes);

  const ScheduledStep* step_;
  std::vector<OperandPlace> places_;
  std::optional<Plan> plan_;
  std::unique_ptr<const Kernel> kernel_;
};

// Of the view's first element in its buffer. It is 0 if there is none.
size_t byte_offset(const View& view, const SizeValues& sizes);

}  // namespace hone::impl
