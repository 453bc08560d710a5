// hone check.
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/budget.h"
#include "base/fail.h"
#include "base/log.h"
#include "hone/listing.hpp"
#include "ops/ranges.h"
#include "plan/planning.h"
#include "tools/cli/commands.h"
#include "tools/cli/network/commands.h"
#include "tools/cli/progress.h"
#include "tools/cli/sizes.h"
#include "tools/formats/listing_check.h"
#include "tools/formats/lists/reading.h"
#include "verify/reshaped_kernel.h"
#include "verify/verifier.h"

namespace hone::impl::cli {
namespace {

// The candidates with which a search would open, or every one; of a slow problem, only each engine's first.
std::vector<std::string> tags_to_check(const Catalogue& catalogue, const Options& options) {
  constexpr double kSlow = 0.02;
  const Filter filter(options, {});
  Search search(catalogue, options.search.value_or(Strategy::guided),
                [&](const Candidate& each) { return filter.admits(catalogue, each); });
  std::vector<std::string> tags = search.next({});
  if (!tags.empty() && !options.search && catalogue.find(tags.front())->estimate > kSlow) {
    std::set<std::string> engines;
    std::erase_if(tags, [&](const std::string& tag) { return !engines.emplace(engine_of(tag)).second; });
  }
  if (options.max_plans && std::ssize(tags) > *options.max_plans) tags.resize(*options.max_plans);
  return tags;
}

listing::Checked check_problem(Context& context, const Problem& problem) {
  const Device& device = *context.device;
  const Options& options = context.options;
  Verifier verifier(device, problem, &context.store);
  const Catalogue catalogue = options.tag.empty()
                                  ? Catalogue(permitted_engines(device, options), problem, options.cold_for(problem))
                                  : catalogue_for_tag(device, problem, options.tag);
  listing::Checked checked;
  for (const std::string& tag : options.tag.empty() ? tags_to_check(catalogue, options) : std::vector{options.tag}) {
    const std::optional<Candidate> candidate = catalogue.find(tag);
    if (!candidate) continue;
    try {
      const Built built = catalogue.build(*candidate);
      checked.fault = verifier.check_fully(*built.kernel, built.engine->exact, built.notes).fault;
      ++checked.engines;
    } catch (const Error& error) {
      if (error.code() != Status::unsupported) checked.fault = error.what();
    }
    if (!checked.fault.empty()) return {checked.engines, tag + ": " + checked.fault};
  }
  return checked;
}

// Returns the fault, if there is one.
std::string check_reshaped(Context& context, const Plan& range, const Plan& plan) {
  const Measurement& chosen = plan.measurement();
  const Catalogue catalogue = catalogue_for_tag(*context.device, plan.problem(), chosen.tag);
  const std::optional<Candidate> candidate = catalogue.find(chosen.tag);
  const bool exact = candidate && catalogue.info(candidate->engine).exact;
  Verifier verifier(*context.device, plan.problem(), &context.store);
  return verifier.check_fully(ReshapedKernel(range.kernel(), plan.kernel()), exact, chosen.notes).fault;
}

// Checks each sample size as a problem of its own, and then the plans that the range is reshaped to.
listing::Checked check_range(const std::shared_ptr<Context>& context, const Problem& problem) {
  listing::Checked all;
  for (const Problem& sample : samples_of(problem, *context->device)) {
    const listing::Checked checked = check_problem(*context, sample);
    all.engines += checked.engines;
    if (!checked.fault.empty())
      return {all.engines, fmt::format("at {}: {}", sizes_text(problem, sample), checked.fault)};
  }
  if (all.engines == 0) return all;
  const Plan range = make_plan(context, problem, context->options, {.interrupted = interrupted}).plan;
  for (const RuntimeSizes& sizes : range.sample_sizes()) {
    const Plan plan = range.reshape(sizes);
    if (const std::string fault = check_reshaped(*context, range, plan); !fault.empty()) {
      return {all.engines, fmt::format("reshaped to {}: {}: {}", sizes_text(problem, plan.problem()),
                                       plan.measurement().tag, fault)};
    }
  }
  return all;
}

// A user who takes the flag for a switch, as in `hone check --write-listing a.txt b.txt`, must not lose a.txt.
void require_listing_or_none(const std::string& path) {
  require_writable(path);
  if (std::error_code ignored; !std::filesystem::is_regular_file(path, ignored)) return;
  const lists::Source source = lists::source_in(open_file(path), path);
  if (!std::ranges::all_of(source.lines, lists::is_blank) &&
      std::ranges::none_of(source.lines, listing::looks_like_line))
    invalid("--write-listing: {} exists and is no listing, so it is left as it is", shown_path(path));
}

void write_listing(const Arguments& arguments, const std::vector<Item>& items, const Device& device) {
  const auto fill = static_cast<listing::Fill>(Word{"--fill", arguments.fill}.choice(listing::kFillNames));
  require_listing_or_none(arguments.write_listing);
  for (const Item& item : items) at_place(item.place, [&] { require_one_size(*item.problem, "--write-listing"); });
  ResultListing file(arguments.write_listing);
  for (const Item& item : items) {
    const std::string label = label_of(*item.problem);
    const listing::Line line = at_place(label, [&] { return listing::make_line(*item.problem, fill, device); });
    const ResultListing::Key key{line.inputs_text()};
    if (const auto hidden = listing::hidden_by_key(*item.problem); !hidden.empty()) {
      warn(fmt::format("{}: the listing's key cannot tell this problem from others: it leaves out {}", label,
                       fmt::join(hidden, "; ")));
    }
    if (file.find(key).value_or(line.hashes[3]) != line.hashes[3]) {
      warn(fmt::format("{}: an earlier line has the same key and another result, so this one is not written", label));
    }
    file.append(key, line.hashes[3]);
  }
  file.write();
}

constexpr std::string_view kUnknownTag = "the tag names no candidate for it";

struct CheckCounts {
  int64_t checked = 0, failed = 0, skipped = 0;
  Json reports = Json::array();
};

// Returns what there is to report, if anything, and whether that is a failure.
std::pair<std::string, bool> check_item(const std::shared_ptr<Context>& context, const Item& item,
                                        std::span<const Engine* const> engines) {
  if (!item.problem && !item.line) return {"damaged line: " + item.damage, true};
  try {
    const listing::Checked checked = item.line             ? listing::check_line(*item.line, *context->device, engines)
                                     : item.problem->least ? check_range(context, *item.problem)
                                                           : check_problem(*context, *item.problem);
    if (!checked.fault.empty()) return {checked.fault, true};
    if (checked.engines > 0) return {"", false};
    const bool tagged = !item.line && !context->options.tag.empty();
    return {tagged ? std::string(kUnknownTag) : "none of the permitted engines applies", false};
  } catch (const Error& error) {
    if (item.problem && error.code() == Status::out_of_memory) throw;
    const bool is_skipped = error.code() == Status::unsupported || error.code() == Status::out_of_memory;
    return {std::string(item.line && error.code() == Status::invalid ? "damaged line: " : "") + error.what(),
            !is_skipped};
  }
}

}  // namespace

int check(const Arguments& arguments) {
  Inputs inputs(arguments, arguments.write_listing.empty() ? Purpose::checking : Purpose::listing);
  const std::vector<Item>& items = inputs.items;
  const std::shared_ptr<Context>& context = inputs.context();
  const std::vector<const Engine*> engines = permitted_engines(*context->device, context->options);
  if (!arguments.write_listing.empty()) write_listing(arguments, items, *context->device);
  catch_interrupts();
  Progress progress(items);
  std::set<std::string> seen;
  CheckCounts counts;
  const Budget budget(context->options.budget, interrupted);
  const auto count = [&](const std::string& place, const std::string& subject,
                         const std::function<std::pair<std::string, bool>()>& check_one) {
    std::pair<std::string, bool> outcome;
    const bool done = budget.reason_to_stop().empty() && budget.run([&] { outcome = check_one(); });
    if (!done) outcome = {budget.reason_to_stop(), false};
    const auto& [message, failed] = outcome;
    ++(failed || message.empty() ? counts.checked : counts.skipped);
    counts.failed += failed ? 1 : 0;
    if (message.empty()) return;
    counts.reports.push_back(
        {{"place", place}, {"problem", subject}, {"status", failed ? "failed" : "skipped"}, {"message", message}});
    progress.clear();
    if (!arguments.json) fmt::print("{} {} {}\n  {}\n", failed ? "FAILED" : "skipped", place, subject, message);
  };
  for (size_t i = 0; i < items.size() && !interrupted(); ++i) {
    const Item& item = items[i];
    const std::string subject = item.problem ? canonical_text(*item.problem)
                                : item.line  ? printable(item.line->key.text(), 200)
                                             : "";
    if (item.problem && !seen.insert(subject).second) continue;
    progress.show(i);
    count(item.place, subject, [&] { return check_item(context, item, engines); });
  }
  for (size_t i = 0; i < inputs.networks.size() && !interrupted(); ++i) {
    count(inputs.networks[i].source(), "graph", [&] {
      const std::string fault = check_network(context, inputs.networks[i]);
      return std::pair(fault, !fault.empty());
    });
  }
  progress.clear();
  if (arguments.json)
    print_json({{"checked", counts.checked},
                {"failed", counts.failed},
                {"skipped", counts.skipped},
                {"reports", counts.reports}});
  if (!arguments.json) fmt::print("{} checked, {} failed, {} skipped\n", counts.checked, counts.failed, counts.skipped);
  const auto misses_tag = [](const Json& report) { return report["message"].get<std::string>() == kUnknownTag; };
  if (counts.checked == 0 && counts.skipped > 0 && std::ranges::all_of(counts.reports, misses_tag))
    fail(Status::no_plan, "the tag {} names no candidate for any of the problems", printable(context->options.tag));
  return counts.failed > 0 ? kFailed : kDone;
}

}  // namespace hone::impl::cli
