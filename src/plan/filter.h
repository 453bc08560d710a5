// Which engines and candidates the options permit.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/device.h"
#include "plan/options.h"

namespace hone::impl {

// The engines that `engines` and `deny` leave. Throws if one that is asked for by name does not exist or is absent.
std::vector<const Engine*> permitted_engines(const Device& device, const Options& options);

// The candidates of the tag's engine, whatever the options say; none if the device has no such engine.
Catalogue catalogue_for_tag(const Device& device, const Problem& problem, std::string_view tag);

// A caller's own test of a candidate's tag, notes and workspace.
using Predicate = std::function<bool(const std::string&, Notes, size_t)>;

// What `exclude`, `max_workspace` and a predicate leave of those engines' candidates.
class Filter {
 public:
  Filter(const Options& options, Predicate predicate);

  bool admits(const Catalogue& catalogue, const Candidate& candidate) const;
  // Its settings as text; empty if it admits everything. A predicate has no text.
  std::string scope() const;

 private:
  std::vector<std::string> exclude_;
  std::optional<size_t> max_workspace_;
  Predicate predicate_;
};

}  // namespace hone::impl
