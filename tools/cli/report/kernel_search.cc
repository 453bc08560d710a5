#include "tools/cli/report/kernel_search.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/cli/report/describe.h"
#include "tools/kernel_tuner/t1/t4.h"

namespace hone::impl::cli {
namespace {

std::string command_of(const Arguments& arguments, const Findings& findings) {
  const KernelFlags& flags = arguments.kernel;
  OptionValues values = given_options(arguments);
  std::erase_if(values, [](const auto& value) {
    return !kernel_takes(*std::ranges::find(option_keys(), value.first, &OptionKey::name));
  });
  values["mode"] = "retune";
  values["strategy"] = kExplorationNames.at(size_t(findings.exploration));
  values["seed"] = flags.seed;
  if (flags.max_evaluations) values["max_evaluations"] = *flags.max_evaluations;
  if (!flags.baseline.empty()) values["baseline"] = flags.baseline;
  std::vector<std::string> words = as_flags(values);
  for (const std::string& size : flags.sizes) words.insert(words.end(), {"--size", size});
  if (!flags.start_from.empty()) words.insert(words.end(), {"--start-from", flags.start_from});
  words.insert(words.begin(), arguments.inputs.front());
  if (arguments.kernel.replay) words.insert(words.begin(), "--replay");
  words.insert(words.begin(), {"hone", "kernel"});
  return shell_line(words);
}

}  // namespace

Json describe_search(const Arguments& arguments, const Subject& subject, const Findings& findings) {
  const std::vector<Measurement>& results = findings.results;
  Json candidates = Json::array();
  for (size_t i = 0; i < results.size(); ++i) {
    Json candidate = describe_candidate(results[i], i < findings.stored);
    candidate["configuration"] = configuration_of(subject.space, results[i].tag);
    candidate["workspace"] = nullptr;
    if (!subject.checked) candidate["error"] = nullptr;
    candidates.push_back(std::move(candidate));
  }
  const Measurement* best = findings.best();
  const auto baseline = std::ranges::find(results, findings.baseline, &Measurement::tag);
  Json layer{
      {"name", ""},
      {"problem", subject.name},
      {"count", 1},
      {"tag", best != nullptr ? best->tag : ""},
      {"seconds", seconds_or_null(best != nullptr ? best->seconds : 0)},
      {"heuristic_tag", findings.baseline},
      {"heuristic_seconds", seconds_or_null(baseline != results.end() && baseline->ok() ? baseline->seconds : 0)},
      {"reproduce", command_of(arguments, findings)},
      {"candidates", std::move(candidates)}};
  return {{"command", "kernel"},
          {"device", findings.device},
          {"space", size_text(subject.space)},
          {"strategy", kExplorationNames.at(size_t(findings.exploration))},
          {"checked", subject.checked},
          {"check", subject.check},
          {"layers", Json::array({std::move(layer)})}};
}

}  // namespace hone::impl::cli
