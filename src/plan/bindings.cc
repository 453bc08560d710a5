#include "plan/bindings.h"

#include <numeric>

#include "base/fail.h"

namespace hone::impl {

std::string tensor_text(int64_t id) {
  return uid_name(id).empty() ? fmt::format("uid {}", id) : fmt::format("{} (uid {})", uid_name(id), id);
}

BindingRules::BindingRules(const Problem& problem, const Device& device) : device_(&device) {
  for (const TensorEntry& entry : tensors_of(problem)) {
    const Tensor& tensor = entry.tensor;
    int64_t run = 1, period = 0;
    for (const Dim& dim : tensor.runs()) dim.stride == 1 ? run = dim.extent : period = std::gcd(period, dim.stride);
    if (period * bits(tensor.type) % 8 != 0 || period == 0) run = tensor.span(), period = 0;
    rules_.push_back(
        {entry.uid,
         entry.role,
         entry.in_place_of,
         uint64_t(alignment_of(problem, entry.uid, device)),
         {uint64_t(tensor.bytes()), uint64_t(bytes_of(tensor.type, run)), uint64_t(bytes_of(tensor.type, period))}});
  }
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
  const auto rule = std::ranges::find(rules_, id, &Rule::uid);
  if (rule == rules_.end()) {
    invalid("{} is bound, but {}", tensor_text(id),
            uid_name(id).empty() ? "names no tensor" : "the problem does not use it");
  }
  if (rule->role == Role::constant) invalid("{} is bound, but it is a constant: set it on the plan", tensor_text(id));
  return *rule;
}

Place BindingRules::locate(int64_t id, Address address, uint64_t bytes, uint64_t alignment) const {
  const auto subject = [&] { return id == 0 ? "the workspace" : tensor_text(id); };
  Place place;
  try {
    place = device_->locate(address);
  } catch (const Error& error) {
    invalid("{}: {}", subject(), error.what());
  }
  if ((place.number & (alignment - 1)) != 0) invalid("{} is not aligned to {} bytes", subject(), alignment);
  if (bytes > place.room) invalid("{} needs {} bytes, and its buffer has {}", subject(), bytes, place.room);
  return place;
}

Launch BindingRules::resolve(std::span<const hone_binding> bindings, void* workspace, size_t workspace_size) const {
  Launch launch{.workspace = {workspace}};
  UidMap<bool> seen{};
  UidMap<Place> places;
  for (const auto& [id, data, offset] : bindings) {
    const Rule& rule = rule_for(id);
    if (std::exchange(seen[id], true)) invalid("{} is bound twice", tensor_text(id));
    if (data == nullptr && rule.extent.bytes > 0) invalid("{} is bound to null", tensor_text(id));
    launch.tensors[id] = {data, offset};
    places[id] = locate(id, launch.tensors[id], rule.extent.bytes, rule.alignment);
  }
  if (workspace_size > 0 && workspace == nullptr)
    invalid("the workspace is null, and the plan needs {} bytes", workspace_size);
  if (workspace_size > 0) places[0] = locate(0, launch.workspace, workspace_size, kAlignment);
  for (const auto& [id, role, in_place_of, alignment, extent] : rules_) {
    if (role == Role::constant || extent.bytes == 0) continue;
    if (!seen[id]) invalid("{} is not bound", tensor_text(id));
    const Place& start = places[id];
    if (overlap(start, extent, places[0], {workspace_size, workspace_size}))
      invalid("{} overlaps the workspace", tensor_text(id));
    if (role != Role::output) continue;
    for (const Rule& other : rules_) {
      const Place& other_start = places[other.uid];
      if (other.uid == id || !seen[other.uid] || (other.uid == in_place_of && start == other_start)) continue;
      if (overlap(start, extent, other_start, other.extent))
        invalid("{} overlaps {}", tensor_text(id), tensor_text(other.uid));
    }
  }
  return launch;
}

}  // namespace hone::impl
