#include "tools/cli/report/tuning.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/log.h"
#include "plan/selector.h"
#include "tools/cli/report/describe.h"
#include "tools/cli/report/rematch.h"

namespace hone::impl::cli {
namespace {

// Without the options that decide whether and for how long the run searched.
std::vector<std::string> flags_of(const Arguments& arguments, const Device& device) {
  OptionValues values = given_options(arguments);
  for (const char* key : {"mode", "tag", "budget", "stable_wins", "search"}) values.erase(key);
  if (device.threads() > 0) values["threads"] = std::to_string(device.threads());
  return as_flags(values);
}

// The least that must pass through memory: each tensor once, without its gaps.
double bytes_moved(const Problem& problem) {
  double bytes = 0;
  for (const int64_t id : used_uids(problem)) {
    const Tensor tensor = tensor_of(problem, id);
    bytes += double(std::min(tensor.bytes(), bytes_of(tensor.type, tensor.elements())));
  }
  return bytes;
}

Json bandwidth_or_null(const Device& device) {
  try {
    return device.measure_bandwidth();
  } catch (const Error& error) {
    warn(fmt::format("the roofline has no bandwidth: {}", error.what()));
    return {};
  }
}

Json describe_models(const std::vector<ModelFile>& models) {
  Json all = Json::array();
  for (const auto& [source, model] : models) {
    Json others = Json::array(), remarks = Json::array();
    for (const auto& [op, nodes] : model.others) others.push_back({{"op", op}, {"nodes", nodes}});
    for (const auto& [first, nodes, text] : model.remarks)
      remarks.push_back({{"first", first}, {"nodes", nodes}, {"text", text}});
    all.push_back({{"source", source},
                   {"layers", model.layers},
                   {"folded", model.folded},
                   {"dropped", model.dropped},
                   {"others", std::move(others)},
                   {"remarks", std::move(remarks)}});
  }
  return all;
}

std::string describe_selection(const InputOptions& reading) {
  std::vector<std::string> words;
  for (const std::string& value : reading.dims) words.insert(words.end(), {"--dim", value});
  for (const std::string& value : reading.set) words.insert(words.end(), {"--set", value});
  for (const std::string& value : reading.only) words.insert(words.end(), {"--only", value});
  if (reading.shard) words.insert(words.end(), {"--shard", *reading.shard});
  return shell_line(words);
}

class Describer {
 public:
  Describer(const Arguments& arguments, const std::shared_ptr<Context>& context, bool compares)
      : arguments_(arguments), context_(context), compares_(compares), flags_(flags_of(arguments, *context->device)) {}

  Json layer(const Plan& plan, const std::vector<Measurement>& tried) {
    const Problem& problem = plan.problem();
    const Selector selector(context_, problem, context_->options);
    const Catalogue& catalogue = selector.catalogue();
    std::vector<Measurement> results = stored_results(selector);
    std::erase_if(results,
                  [&](const Measurement& old) { return std::ranges::count(tried, old.tag, &Measurement::tag) > 0; });
    const size_t stored = results.size();
    results.insert(results.end(), tried.begin(), tried.end());
    const std::string heuristic = heuristic_tag(selector);
    const auto first = std::ranges::find(results, heuristic, &Measurement::tag);
    const std::vector<std::string> rivals{first != results.end() && first->ok() ? heuristic : "",
                                          best_of_vendors(results, catalogue)};
    const Measurement& chosen = plan.measurement();
    const std::vector<double> ratios = compares_ && chosen.seconds > 0
                                           ? rematch(*context_, problem, catalogue, chosen.tag, rivals)
                                           : std::vector<double>(rivals.size());
    Json candidates = Json::array();
    for (size_t i = 0; i < results.size(); ++i) candidates.push_back(describe_candidate(results[i], i < stored));
    return {{"flops", problem.flops()},
            {"bytes", bytes_moved(problem)},
            {"tag", chosen.tag},
            {"source", name(plan.source())},
            {"seconds", seconds_or_null(chosen.seconds)},
            {"heuristic_tag", heuristic},
            {"heuristic_seconds", seconds_or_null(ratios[0] * chosen.seconds)},
            {"against_seconds", seconds_or_null(ratios[1] * chosen.seconds)},
            {"reproduce", command("find", problem, {"--search", std::string(search_name())})},
            {"time_plan", command("bench", problem, plan_flags(plan))},
            {"candidates", std::move(candidates)}};
  }

  // Those whose times the layers so far have used.
  Json vendors() const { return vendors_.empty() ? Json() : Json(fmt::to_string(fmt::join(vendors_, " or "))); }

 private:
  std::vector<Measurement> stored_results(const Selector& selector) const {
    const Catalogue& catalogue = selector.catalogue();
    std::vector<Measurement> results =
        context_->store.load(store_key(selector.problem(), *context_->device, context_->options)).ranking;
    std::erase_if(results, [&](const Measurement& result) {
      const auto candidate = catalogue.find(result.tag);
      return !candidate || catalogue.info(candidate->engine).version != result.version ||
             !selector.filter().admits(catalogue, *candidate);
    });
    return results;
  }

  static std::string heuristic_tag(const Selector& selector) {
    const std::vector<Candidate> defaults = selector.defaults(selector.avoiding());
    return defaults.empty() ? "" : selector.catalogue().tag(defaults.front());
  }

  // Its tag; empty if none worked.
  std::string best_of_vendors(const std::vector<Measurement>& results, const Catalogue& catalogue) {
    const Measurement* best = nullptr;
    for (const Measurement& result : results) {
      const EngineInfo& engine = catalogue.info(catalogue.find(result.tag)->engine);
      if (!engine.vendor || !result.ok()) continue;
      vendors_.insert(engine.name);
      if (best == nullptr || result.seconds < best->seconds) best = &result;
    }
    return best != nullptr ? best->tag : "";
  }

  std::string_view search_name() const {
    return kStrategyNames.at(size_t(context_->options.search.value_or(Strategy::guided)));
  }

  std::vector<std::string> plan_flags(const Plan& plan) const {
    std::vector<std::string> flags{"--tag", plan.measurement().tag};
    if (!arguments_.against.empty()) flags.insert(flags.end(), {"--against", arguments_.against});
    if (!arguments_.against_options.empty())
      flags.insert(flags.end(), {"--against-options", arguments_.against_options});
    return flags;
  }

  std::string command(const std::string& name, const Problem& problem, std::vector<std::string> words) const {
    words.insert(words.begin(), {"hone", name, canonical_text(problem)});
    words.insert(words.end(), flags_.begin(), flags_.end());
    return shell_line(words);
  }

  const Arguments& arguments_;
  const std::shared_ptr<Context> context_;
  const bool compares_;
  const std::vector<std::string> flags_;
  std::set<std::string> vendors_;
};

}  // namespace

Json describe_tuning(std::string_view command, const Arguments& arguments, const std::shared_ptr<Context>& context,
                     std::span<const SizedProblem> sizes, const std::vector<Plan>& plans, const Trials& trials,
                     const Inputs& inputs) {
  const Device& device = *context->device;
  Describer describer(arguments, context, command == "tune");
  Json layers = Json::array();
  for (size_t i = 0; i < plans.size(); ++i) {
    const auto tried = trials.find(key_text(plans[i].problem()));
    layers.push_back(sizes[i].json());
    layers.back().update(describer.layer(plans[i], tried != trials.end() ? tried->second : std::vector<Measurement>()));
  }
  return {{"command", command},
          {"device", description_of(device)},
          {"bandwidth", arguments.report && !interrupted() ? bandwidth_or_null(device) : Json()},
          {"against", describer.vendors()},
          {"unplanned", inputs.items.size() - (sizes.empty() ? 0 : sizes.back().plan + 1)},
          {"models", describe_models(inputs.models)},
          {"selection", describe_selection(arguments.reading)},
          {"layers", std::move(layers)}};
}

void describe_shares(Json& report, const std::vector<Plan>& plans, const Peak& peak) {
  peak.describe(report);
  for (size_t i = 0; i < plans.size(); ++i) {
    Json& layer = report["layers"][i];
    layer["share_of_peak"] = peak.share(plans[i], layer["seconds"].is_null() ? 0 : layer["seconds"].get<double>());
    layer["no_share"] = reason_for_no_share(plans[i]);
  }
}

}  // namespace hone::impl::cli
