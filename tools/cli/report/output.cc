#include "tools/cli/report/output.h"

#include <fmt/chrono.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "tools/cli/report/report.h"

namespace hone::impl::cli {
namespace {

namespace fs = std::filesystem;

// A user who takes the flag for a switch, as in `hone tune --csv a.txt b.txt`, must not lose a.txt.
void check_path(const std::string& path, std::string_view extension, const std::vector<std::string>& inputs) {
  require_writable(path);
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return;
  for (const std::string& input : inputs) {
    if (same_file(path, input)) invalid("{} is also an input", printable(path, 400));
  }
  if (fs::file_size(path, error) > 0 && !lower_case(fs::path(path).extension().string()).starts_with(extension))
    invalid("{} exists and is not named like such a file, so it is left as it is", printable(path, 400));
}

}  // namespace

ReportOutput::ReportOutput(const Arguments& arguments, std::vector<OutputFile> others)
    : page_(arguments.report), csv_(arguments.csv), inputs_(arguments.inputs) {
  if (page_ == "-") invalid("--report -: expected the name of a file");
  if (page_) at_place("--report", [&] { check_path(*page_, ".htm", arguments.inputs); });
  if (csv_ && !takes_standard_output()) at_place("--csv", [&] { check_path(*csv_, ".csv", arguments.inputs); });
  if (page_) others.emplace_back("--report", *page_);
  if (csv_ && !takes_standard_output()) others.emplace_back("--csv", *csv_);
  require_distinct(others);
  if (takes_standard_output() && arguments.json) invalid("--csv and --json would both print; give --csv a file");
}

void ReportOutput::write(Json report) const {
  report["inputs"] = inputs_;
  report["interrupted"] = interrupted();
  report["version"] = HONE_VERSION;
  report["date"] = fmt::format("{:%F %R} UTC", fmt::gmtime(std::time(nullptr)));
  if (page_) write_file(*page_, report_page(report));
  if (!csv_) return;
  takes_standard_output() ? fmt::print("{}", report_csv(report)) : write_file(*csv_, report_csv(report));
}

}  // namespace hone::impl::cli
