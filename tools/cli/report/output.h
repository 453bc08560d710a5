// The files of --report and --csv.
#pragma once

#include "tools/cli/commands.h"

namespace hone::impl::cli {

class ReportOutput {
 public:
  // Refuses a path that it cannot or should not write, before any time is spent on tuning. `others` are the command's
  // further outputs.
  explicit ReportOutput(const Arguments& arguments, std::vector<OutputFile> others = {});

  bool wanted() const { return page_ || csv_; }
  // The command then prints nothing else there.
  bool takes_standard_output() const { return csv_ == "-"; }
  // Takes the description of report.h, and adds `inputs`, `interrupted`, `version` and `date`.
  void write(Json report) const;

 private:
  std::optional<std::string> page_, csv_;
  std::vector<std::string> inputs_;
};

}  // namespace hone::impl::cli
