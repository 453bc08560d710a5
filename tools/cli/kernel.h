// hone kernel, in three steps: find out what is to be searched, search it, and give the results.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "plan/custom/space_tuner.h"
#include "tools/cli/commands.h"
#include "tools/kernel_tuner/kernel/specification.h"

namespace hone::impl::cli {

// A space, and a way to measure its points.
struct Subject {
  std::string name;
  std::vector<std::filesystem::path> files;  // No output may replace them.
  Space space;
  Wishes wishes;
  bool checked;
  std::string check;                                // What the outputs are compared with, or that nothing is.
  std::function<std::string(const Point&)> macros;  // What a header needs to hold for a configuration.
  // It may change the tuning, whose keys it sets. A dry run does not call it.
  std::function<std::unique_ptr<Builder>(const Options&, SpaceTuning&)> open;
  std::string size = {};  // As --size gave it.
};

struct Findings : SpaceResults {
  std::string device;
  std::string baseline;  // Its tag; empty if there is none.

  // The working ones by their time, then the failures in the order of evaluation.
  std::vector<const Measurement*> ranking() const;
  // Null if none worked.
  const Measurement* best() const;
};

class Deadline;
// Returns what has been found by the deadline, if the search has not ended by then.
Findings search(const std::shared_ptr<const Subject>& subject, SpaceTuning tuning, const Options& options,
                Deadline& deadline);

// Whether the option is a flag of this command.
bool kernel_takes(const OptionKey& key);

// "about 4000 configurations".
std::string size_text(const Space& space);
// Standard output, as text or JSON.
void print_space(const Subject& subject, bool json);
// The last subjects may have no findings.
void print_findings(std::span<const std::shared_ptr<const Subject>> subjects, std::span<const Findings> found,
                    bool json);
// The winner's macros.
std::string header_of(const Subject& subject, const Findings& findings);

}  // namespace hone::impl::cli
