// Which engines and candidates the options permit.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "engine/device.h"
#include "plan/added_engines.h"
#include "plan/options.h"
#include "tune/search/catalogue.h"

namespace hone::impl {

// The engines that `engines` and `deny` leave. Throws if one that is asked for by name does not exist or is absent.
std::vector<const Engine*> permitted_engines(const Device& device, const Options& options,
                                             const AddedEngines& added = {});

// The candidates of the tag's engine, whatever the options say; none if the device has no such engine.
Catalogue catalogue_for_tag(const Device& device, const Problem& problem, std::string_view tag,
                            const AddedEngines& added = {});

// Whether the name is that of an engine which the device has or lacks, or of a set of them.
bool is_reserved(const Device& device, std::string_view name);

// A caller's own test of a candidate's tag, notes and workspace.
using Predicate = std::function<bool(const std::string&, Notes, size_t)>;

// What `math`, `deny`, `exclude`, `max_workspace`, `max_error_growth`, a predicate and the catalogue's format leave of
// those engines' candidates.
class Filter {
 public:
  Filter(const Options& options, Predicate predicate);

  bool admits(const Catalogue& catalogue, const Candidate& candidate) const;
  // Whether the candidate's arithmetic is looser than `math` permits.
  bool lacks_consent(Notes notes) const { return (notes & denied_ & kNeedConsent) != 0; }
  bool rounds_too_much(const Catalogue& catalogue, const Candidate& candidate) const;
  // Its settings, as far as they bear on this engine: a word for each. A predicate has no word.
  std::vector<std::string> scope(const Catalogue& catalogue, size_t engine) const;

 private:
  Notes denied_;
  std::vector<std::string> exclude_;
  std::optional<size_t> max_workspace_;
  std::optional<int64_t> max_error_growth_;
  Predicate predicate_;
};

}  // namespace hone::impl
