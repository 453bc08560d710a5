// Checks a caller's variant pack against a problem.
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

class BindingRules {
 public:
  BindingRules(const Problem& problem, const Device& device);

  // Every error names the tensor. Unless there is one, nothing is allocated.
  Launch resolve(std::span<const hone_binding> bindings, void* workspace, size_t workspace_size) const;

 private:
  // A tensor's bytes lie in runs of `run`, which start a multiple of `period` apart. A period of 0 means no gaps.
  struct Extent {
    uint64_t bytes = 0, run = 0, period = 0;
  };
  struct Rule {
    int64_t uid;
    Role role;
    int64_t in_place_of;
    uint64_t alignment;
    Extent extent;
  };

  static bool overlap(const Place& one, const Extent& a, const Place& other, const Extent& b);
  // A uid of 0 is the workspace.
  Place locate(int64_t uid, Address address, uint64_t bytes, uint64_t alignment) const;
  // Throws unless the caller is to bind this uid.
  const Rule& rule_for(int64_t uid) const;

  const Device* device_;
  std::vector<Rule> rules_;
};

}  // namespace hone::impl
