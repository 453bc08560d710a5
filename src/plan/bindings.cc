#include "plan/bindings.h"

#include <algorithm>
#include <array>
#include <memory_resource>
#include <numeric>
#include <tuple>

#include "base/fail.h"
#include "graph/dims.h"

namespace hone::impl {

std::string tensor_text(int64_t id) {
  return uid_name(id).empty() ? fmt::format("uid {}", id) : fmt::format("{} (uid {})", uid_name(id), id);
}

namespace {

std::vector<BoundTensor> bound_tensors_of(const Problem& problem, const Device& device) {
  std::vector<BoundTensor> tensors;
  for (const auto& [id, name, role, tensor, in_place_of] : tensors_of(problem)) {
    tensors.push_back({id,
                       tensor_text(id),
                       role,
                       tensor.type,
                       {tensor.dims.begin(), tensor.dims.end()},
                       alignment_of(problem, id, device),
                       in_place_of});
  }
  return tensors;
}

}  // namespace

BindingRules::BindingRules(const Problem& problem, const Device& device)
    : BindingRules(bound_tensors_of(problem, device), device) {
  is_problem_ = true;
}

BindingRules::BindingRules(const std::vector<BoundTensor>& tensors, const Device& device) : device_(&device) {
  for (const auto& [id, label, role, type, dims, alignment, in_place_of] : tensors) {
    const int64_t span = span_of(dims);
    int64_t run = 1, period = 0;
    for (const Dim& dim : runs_of(dims))
      dim.stride == 1 ? run += dim.extent - 1 : period = std::gcd(period, dim.stride);
    if (period * bits(type) % 8 != 0 || period == 0) run = span, period = 0;
    rules_.push_back(
        {id,
         label,
         role,
         in_place_of,
         uint64_t(alignment),
         {uint64_t(bytes_of(type, span)), uint64_t(bytes_of(type, run)), uint64_t(bytes_of(type, period))}});
  }
  std::ranges::sort(rules_, {}, &Rule::uid);
}

// Tensors may lie in each other's gaps, as the slices of a concatenation do.
bool BindingRules::overlap(const Place& one, const Extent& a, const Place& other, const Extent& b) {
  const uint64_t first = one.number, second = other.number;
  if (one.allocation != other.allocation) return false;
  if (first + a.bytes <= second || second + b.bytes <= first || a.bytes == 0 || b.bytes == 0) return false;
  const uint64_t period = std::gcd(a.period, b.period);
  if (period == 0) return true;
  const uint64_t ahead = (second % period + period - first % period) % period;
  return ahead < a.run || ahead + b.run > period;
}

const BindingRules::Rule& BindingRules::rule_for(int64_t id) const {
  const auto rule = std::ranges::lower_bound(rules_, id, {}, &Rule::uid);
  if (rule == rules_.end() || rule->uid != id) {
    if (is_problem_ && !uid_name(id).empty()) invalid("{} is bound, but the problem does not use it", tensor_text(id));
    invalid("uid {} is bound, but names no tensor", id);
  }
  if (rule->role == Role::constant) invalid("{} is bound, but it is a constant: set it on the plan", rule->label);
  return *rule;
}

Place BindingRules::locate(std::string_view subject, Address address, uint64_t bytes, uint64_t alignment) const {
  Place place;
  try {
    place = device_->locate(address);
  } catch (const Error& error) {
    invalid("{}: {}", subject, error.what());
  }
  if ((place.number & (alignment - 1)) != 0) invalid("{} is not aligned to {} bytes", subject, alignment);
  if (bytes > place.room) invalid("{} needs {} bytes, and its buffer has {}", subject, bytes, place.room);
  return place;
}

// In the order of their addresses, each tensor need only be compared with those that begin within it.
void BindingRules::require_outputs_apart(std::span<Bound> bound) {
  std::ranges::sort(bound, {}, [](const Bound& each) {
    return std::tuple(reinterpret_cast<uintptr_t>(each.place.allocation), each.place.number, each.rule->uid);
  });
  for (auto first = bound.begin(); first != bound.end(); ++first) {
    const uint64_t end = first->place.number + first->rule->extent.bytes;
    for (auto second = first + 1;
         second != bound.end() && second->place.allocation == first->place.allocation && second->place.number < end;
         ++second) {
      const auto [output, other] =
          first->rule->role == Role::output ? std::pair(first, second) : std::pair(second, first);
      if (output->rule->role != Role::output ||
          (other->rule->uid == output->rule->in_place_of && output->place == other->place))
        continue;
      if (overlap(output->place, output->rule->extent, other->place, other->rule->extent))
        invalid("{} overlaps {}", output->rule->label, other->rule->label);
    }
  }
}

Launch BindingRules::resolve(std::span<const hone_binding> bindings, void* workspace, size_t workspace_size) const {
  Launch launch{.workspace = {workspace}};
  // There is room on the stack for the tensors of any problem.
  std::array<std::byte, 1024> room;
  std::pmr::monotonic_buffer_resource memory(room.data(), room.size());
  std::pmr::vector<Bound> bound(&memory);
  bound.reserve(bindings.size());
  UidMap<bool> seen{};
  for (const auto& [id, data, offset] : bindings) {
    const Rule& rule = rule_for(id);
    if (std::exchange(seen[id], true)) invalid("{} is bound twice", rule.label);
    if (data == nullptr && rule.extent.bytes > 0) invalid("{} is bound to null", rule.label);
    launch.tensors[id] = {data, offset};
    bound.push_back({&rule, locate(rule.label, launch.tensors[id], rule.extent.bytes, rule.alignment)});
  }
  if (workspace_size > 0 && workspace == nullptr)
    invalid("the workspace is null, and the plan needs {} bytes", workspace_size);
  const Place scratch =
      workspace_size > 0 ? locate("the workspace", launch.workspace, workspace_size, kAlignment) : Place{};
  for (const Rule& rule : rules_) {
    if (rule.role != Role::constant && rule.extent.bytes > 0 && !seen[rule.uid]) invalid("{} is not bound", rule.label);
  }
  for (const auto& [rule, place] : bound) {
    if (overlap(place, rule->extent, scratch, {workspace_size, workspace_size}))
      invalid("{} overlaps the workspace", rule->label);
  }
  require_outputs_apart(bound);
  return launch;
}

}  // namespace hone::impl
