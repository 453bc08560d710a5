// Checks a caller's variant pack against the tensors of a problem or a graph.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/device.h"
#include "hone/hone.h"

namespace hone::impl {

// "BIAS (uid 5)".
std::string tensor_text(int64_t uid);

struct BoundTensor {
  int64_t uid;
  std::string label;  // For messages.
  Role role;
  Type type;
  std::vector<Dim> dims;
  int64_t alignment;
  int64_t in_place_of = 0;
};

class BindingRules {
 public:
  BindingRules(const Problem& problem, const Device& device);
  BindingRules(const std::vector<BoundTensor>& tensors, const Device& device);

  // Every error names the tensor. Unless there is one, nothing is allocated for the few tensors of a problem.
  Launch resolve(std::span<const hone_binding> bindings, void* workspace, size_t workspace_size) const;

 private:
  // A tensor's bytes lie in runs of `run`, which start a multiple of `period` apart. A period of 0 means no gaps.
  struct Extent {
    uint64_t bytes = 0, run = 0, period = 0;
  };
  struct Rule {
    int64_t uid;
    std::string label;
    Role role;
    int64_t in_place_of;
    uint64_t alignment;
    Extent extent;
  };

  struct Bound {
    const Rule* rule;
    Place place;
  };

  static void require_outputs_apart(std::span<Bound> bound);
  static bool overlap(const Place& one, const Extent& a, const Place& other, const Extent& b);
  Place locate(std::string_view subject, Address address, uint64_t bytes, uint64_t alignment) const;
  // Throws unless the caller is to bind this uid.
  const Rule& rule_for(int64_t uid) const;

  const Device* device_;
  std::vector<Rule> rules_;  // By rising uid.
  bool is_problem_ = false;
};

}  // namespace hone::impl
