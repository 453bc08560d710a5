// A problem with its chosen kernel and its packed constant, ready to execute.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "measure/built.h"
#include "measure/measurement.h"
#include "plan/bindings.h"
#include "plan/context.h"

namespace hone::impl {

enum class Source { tuned, stored, heuristic, tag, borrowed, nearest };
inline std::string_view name(Source source) {
  return std::array{"tuned", "stored", "heuristic", "tag", "borrowed", "nearest"}.at(static_cast<size_t>(source));
}

class Plan {
 public:
  // The measurement's time is 0 if the candidate was never timed.
  Plan(std::shared_ptr<Context> context, const Problem& problem, const Built& built, Measurement measurement,
       Source source);
  Plan(Plan&&) = default;

  ~Plan();

  const Problem& problem() const { return problem_; }
  const Kernel& kernel() const { return *kernel_; }
  const Measurement& measurement() const { return measurement_; }
  Source source() const { return source_; }
  // The tag, then key=value words.
  const std::string& description() const { return description_; }
  size_t workspace_size() const { return measurement_.workspace; }

  void set_constant(int64_t uid, const void* host_data);
  bool share_constant(const Plan& other);
  size_t constant_size() const { return constant_ ? constant_->size() : 0; }
  void execute(std::span<const hone_binding> bindings, void* workspace, void* queue = nullptr) const;

 private:
  std::shared_ptr<Context> context_;  // First, so that it outlives what it lent.
  Problem problem_;
  std::shared_ptr<const Kernel> kernel_;
  Measurement measurement_;
  Source source_;
  std::string description_;
  BindingRules rules_;
  std::shared_ptr<const Buffer> constant_;
};

}  // namespace hone::impl
