// hone bench.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "base/log.h"
#include "base/stopwatch.h"
#include "tools/cli/network/profile.h"
#include "tools/cli/pass.h"
#include "tools/cli/plan_all.h"
#include "tools/cli/report/output.h"
#include "tools/cli/report/tuning.h"
#include "tools/cli/shortfall.h"
#include "tools/cli/sizes.h"
#include "tools/cli/table.h"
#include "tune/measure/device_lock.h"

namespace hone::impl::cli {
namespace {

double flops_of_pass(const Pass& pass) {
  double flops = 0;
  for (const Plan& plan : pass.plans()) flops += plan.problem().flops() * double(plan.problem().count);
  return flops;
}

bool has_share(const Plan& plan) { return reason_for_no_share(plan).empty(); }

// The time of the pass if all its layers have a share of the peak, and otherwise 0.
double time_with_share(const Pass& pass) { return std::ranges::all_of(pass.plans(), has_share) ? pass.total() : 0; }

Peak time_passes(const Context& context, std::vector<Pass>& passes, bool wants_peak) {
  const Device& device = *context.device;
  Peak peak;
  if (device.is_accelerator()) {
    // Commands that share a GPU compile side by side, and time their passes one after the other.
    DeviceLock lock(context.options.device);
    const DeviceLock::Guard turn = lock.take(interrupted);
    if (wants_peak || std::ranges::any_of(passes.front().plans(), has_share)) peak.measure(device);
    Pass::time_all(passes, [] {});
  } else {
    // The peak is measured between the rounds, so that it meets the machine as the passes do.
    Pass::time_all(passes, [&] { peak.measure(device); });
  }
  for (const Pass& pass : passes) {
    for (size_t i = 0; i < pass.plans().size(); ++i) peak.note(pass.plans()[i], pass.seconds(i));
    peak.note(flops_of_pass(pass), time_with_share(pass));
  }
  return peak;
}

// In these two, `sizes` are the layers of the passes, and `other` is the pass of --against, or null.
Json bench_json(const Arguments& arguments, const Device& device, const Peak& peak, std::span<const SizedProblem> sizes,
                const Pass& own, const Pass* other) {
  Json layers = Json::array();
  for (size_t i = 0; i < own.plans().size(); ++i) {
    const Plan& plan = own.plans()[i];
    const Problem& p = plan.problem();
    layers.push_back(sizes[i].json());
    layers.back().update({{"tag", plan.measurement().tag},
                          {"source", name(plan.source())},
                          {"flops", p.flops()},
                          {"seconds", seconds_or_null(own.seconds(i))},
                          {"share_of_peak", peak.share(plan, own.seconds(i))}});
    if (other == nullptr) continue;
    const Plan* theirs = i < other->plans().size() ? &other->plans()[i] : nullptr;
    layers.back().update({{"against_seconds", seconds_or_null(other->seconds(i))},
                          {"against_tag", theirs != nullptr ? Json(theirs->measurement().tag) : Json()},
                          {"against_own_layouts", other->has_own_layouts(i)},
                          {"against_source", theirs != nullptr ? Json(name(theirs->source())) : Json()}});
  }
  Json result{{"device", device.fingerprint()},
              {"threads", device.threads()},
              {"problems", layers},
              {"seconds", seconds_or_null(own.total())},
              {"share_of_peak", peak.share(flops_of_pass(own), time_with_share(own))}};
  peak.describe(result);
  if (other != nullptr)
    result.update({{"against", arguments.against}, {"against_seconds", seconds_or_null(other->total())}});
  return result;
}

void print_layers(const Arguments& arguments, const Peak& peak, std::span<const SizedProblem> sizes, const Pass& own,
                  const Pass* other) {
  std::vector<std::string> headings{"layer", ">count", ">time", ">GFLOP/s", ">of peak", "plan"};
  if (other != nullptr) headings.insert(headings.end() - 1, {'>' + arguments.against, ">speed-up"});
  Table table(headings);
  const auto add_row = [&](const std::string& label, const std::string& count, double flops, double seconds,
                           const Json& share, double theirs, const std::string& tag) {
    const std::string percent = share.is_null() ? "-" : fmt::format("{:.0f}%", 100 * share.get<double>());
    const std::string speed_up = seconds > 0 && theirs > 0 ? fmt::format("{:.2f}", theirs / seconds) : "-";
    std::vector<std::string> row{label, count, time_text(seconds), rate_text(flops, seconds), percent, tag};
    if (other != nullptr) row.insert(row.end() - 1, {time_text(theirs), speed_up});
    table.add(row);
  };
  for (size_t i = 0; i < own.plans().size(); ++i) {
    const Plan& plan = own.plans()[i];
    const Problem& p = plan.problem();
    add_row(sizes[i].label(), std::to_string(p.count), p.flops(), own.seconds(i), peak.share(plan, own.seconds(i)),
            other != nullptr ? other->seconds(i) : 0, plan.measurement().tag);
  }
  const double flops = flops_of_pass(own);
  add_row("the whole pass", "", flops, own.total(), peak.share(flops, time_with_share(own)),
          other != nullptr ? other->total() : 0, "");
  table.print();
}

void print_notes(const Inputs& inputs, const Device& device, const Peak& peak, const Pass& own) {
  constexpr double kNoticeable = 0.01;
  fmt::print("\n{}{}\n", description_of(device),
             peak.rate() > 0 ? fmt::format("; measured f32 peak {:.0f} GFLOP/s", peak.rate() / 1e9) : "");
  if (peak.is_a_layers())
    fmt::print("The peak is a layer's rate: the loop that measures it ran slower, as it does on a busy machine.\n");
  std::set<std::string_view> reasons;
  double sum = 0;
  for (size_t i = 0; i < own.plans().size(); ++i) {
    reasons.insert(reason_for_no_share(own.plans()[i]));
    sum += own.seconds(i) * double(own.plans()[i].problem().count);
  }
  reasons.erase("");
  if (!reasons.empty()) {
    fmt::print("Rates count the multiply-adds of the textbook method. A layer has no share of the peak where {}.\n",
               fmt::join(reasons, ", or "));
  }
  if (own.total() > 0 && std::abs(sum / own.total() - 1) > kNoticeable)
    fmt::print("The rows add up to {}, which noise makes differ from the pass.\n", trimmed(time_text(sum)));
  if (!inputs.models.empty()) fmt::print("The pass is of the listed layers only, and is not the model's latency.\n");
}

void print_own_layouts(const std::string& name, const Pass& rival) {
  size_t layers = 0;
  for (size_t i = 0; i < rival.plans().size(); ++i) layers += rival.has_own_layouts(i) ? 1 : 0;
  if (layers == 0) return;
  fmt::print("On {} of {} layers, {} has its tensors in the layouts that suit it, and is not charged for reorders.\n",
             layers, rival.plans().size(), name);
}

// The rival is tuned under the same conditions, but none of hone's filters applies to it. $HONE_OPTIONS reaches it only
// through those conditions, which --against-options overrides.
Options rival_options(const Arguments& arguments, const Options& own) {
  Options rival;
  rival.mode = Mode::tune;
  rival.device = own.device;
  rival.budget = own.budget;
  rival.cold = own.cold;
  rival.isolate = own.isolate;
  rival.timeout = own.timeout;
  rival.consent = kNeedConsent;  // It runs at its best, as its own users would run it.
  rival = at_place("--against-options", [&] { return with_plan_words(rival, arguments.against_options); });
  if (!rival.engines.empty()) invalid("--against-options: engines= has no place here, as --against names the engine");
  rival.engines = {arguments.against};
  return rival;
}

// The times of a pass replace those of the races.
void put_times(Json& report, const char* key, const Pass* pass) {
  report[key] = pass != nullptr ? seconds_or_null(pass->total()) : Json();
  for (size_t i = 0; i < report["layers"].size(); ++i)
    report["layers"][i][key] = pass != nullptr ? seconds_or_null(pass->seconds(i)) : Json();
}

// Returns the exit status. With --json it prints nothing, and fills `result`.
int bench_layers(const Arguments& arguments, Inputs& inputs, const ReportOutput& output, Json& result) {
  const std::vector<Item>& items = inputs.items;
  const std::shared_ptr<Context>& context = inputs.context();
  const Device& device = *context->device;
  std::vector<Options> runners{context->options};
  const bool against = !arguments.against.empty();
  if (against) {
    const Options other = rival_options(arguments, context->options);
    permitted_engines(device, other);  // If it is absent, say so before any tuning.
    runners.push_back(other);
  }
  if (output.wanted()) {
    Options& heuristic = runners.emplace_back(context->options);
    heuristic.mode = Mode::heuristic;
    heuristic.tag.clear();
  }
  double bytes = 0, largest = 0;
  for (const Item& item : items) {
    for (const Problem& problem : samples_of(*item.problem, device)) {
      double own = 0;
      for (const int64_t id : used_uids(problem))
        own += double(tensor_of(problem, id).bytes() + kAlignment) * double(problem.count);
      bytes += own;
      largest = std::max(largest, own);
    }
  }
  // While a rival chooses its layouts for a layer, it holds that layer three times.
  bytes = bytes * double(runners.size()) + (runners.size() > 1 ? 2 * largest : 0);
  require_memory(device, int64_t(std::min(bytes, 0x1p62)), "holding every layer of the pass");
  std::vector<Pass> passes;
  passes.reserve(runners.size());
  Trials trials;
  std::vector<SizedProblem> sizes;
  std::vector<Shortfall> shortfalls;
  for (const Options& options : runners) {
    const std::vector<Plan> plans =
        plan_all(context, items, options, output.wanted() && passes.empty() ? &trials : nullptr);
    if (passes.empty()) sizes = sample_problems(plans);
    shortfalls.emplace_back(context, options, plans);
    // A tag asks for exactly one candidate, with whatever reorders that has.
    const bool is_free_rival = against && passes.size() == 1 && options.tag.empty();
    passes.emplace_back(device, reshaped_plans(plans, sizes), is_free_rival);
  }
  const Pass &own = passes.front(), *other = against ? &passes[1] : nullptr;
  const Shortfall ours = shortfalls[0], theirs = against ? shortfalls[1] : Shortfall();
  Peak peak = time_passes(*context, passes, output.wanted());
  if (arguments.json) {
    result = bench_json(arguments, device, peak, sizes, own, other);
    result.update({{"untuned", ours.untuned()}, {"unfinished", ours.unfinished()}});
    if (against) result.update({{"against_untuned", theirs.untuned()}, {"against_unfinished", theirs.unfinished()}});
  } else if (!output.takes_standard_output()) {
    print_layers(arguments, peak, sizes, own, other);
    print_notes(inputs, device, peak, own);
    if (against) print_own_layouts(arguments.against, *other);
    if (std::ranges::any_of(items, [](const Item& item) { return item.problem->least.has_value(); }))
      fmt::print("The pass runs each range at all of its sizes above, so its time is a sum over those sizes.\n");
    ours.print_unfinished();
    theirs.print_unfinished(arguments.against);
  }
  if (output.wanted()) {
    Json report = describe_tuning("bench", arguments, context, sizes, own.plans(), trials, inputs);
    report["against"] = against ? Json(arguments.against) : Json();
    report["untuned"] = ours.untuned();
    // A run that was interrupted before any layer of the pass was timed keeps the times of its races.
    if (own.seconds(0) > 0) {
      put_times(report, "seconds", &own);
      put_times(report, "against_seconds", other);
      put_times(report, "heuristic_seconds", &passes.back());
      report["share_of_peak"] = peak.share(flops_of_pass(own), time_with_share(own));
    } else {
      for (const Plan& plan : own.plans()) peak.note(plan, plan.measurement().seconds);
    }
    describe_shares(report, own.plans(), peak);
    output.write(std::move(report));
  }
  const int status = ours.tell_untuned();
  return std::max(status, theirs.tell_untuned(arguments.against));
}

}  // namespace

int bench(const Arguments& arguments) {
  const ReportOutput output(arguments);
  Inputs inputs(arguments, Purpose::timing, "mode=tune ");
  if (!arguments.tensors_in.empty() && inputs.networks.size() != 1)
    invalid("--in serves one whole model or graph, and there are {}", inputs.networks.size());
  if (inputs.items.empty() && output.wanted()) invalid("there is no problem for --report or --csv to cover");
  GivenArrays arrays;
  if (!arguments.tensors_in.empty()) arrays = GivenArrays(port_paths(inputs.networks[0], arguments.tensors_in, false));
  const Stopwatch watch;
  Json result{{"device", inputs.context()->device->fingerprint()}, {"threads", inputs.context()->device->threads()}};
  int status = inputs.items.empty() ? kDone : bench_layers(arguments, inputs, output, result);
  if (output.takes_standard_output()) return status;
  std::fflush(stdout);
  const NetworkProfiles profiles = profile_networks(inputs, std::move(arrays), watch.seconds());
  if (!inputs.networks.empty()) result["graphs"] = profiles.graphs;
  if (arguments.json) {
    print_json(result);
  } else {
    for (const Json& graph : profiles.graphs) {
      if (!inputs.items.empty() || &graph != &profiles.graphs.front()) fmt::print("\n");
      print_profile(graph);
    }
  }
  if (profiles.failure) std::rethrow_exception(profiles.failure);
  if (profiles.untuned > 0 && status == kDone && !interrupted()) {
    std::fflush(stdout);
    warn(fmt::format("the budget ended with {} untuned; run the command again, or give a larger --budget",
                     count_text(profiles.untuned, "step")));
    status = kUntuned;
  }
  return status;
}

}  // namespace hone::impl::cli
