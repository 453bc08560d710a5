#include "plan/selector.h"

#include <algorithm>

#include "base/fail.h"
#include "base/log.h"
#include "ops/ranges.h"
#include "ops/text.h"
#include "plan/ranking.h"
#include "plan/stages.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

constexpr std::string_view kCheckedKind = "checked";

std::string text_without_sizes(const Problem& problem) {
  const std::string text = key_text(problem);
  const auto keys = runtime_keys(problem);
  auto words = split(text, ' ');
  std::erase_if(words,
                [&](std::string_view word) { return std::ranges::count(keys, word.substr(0, word.find('='))) > 0; });
  return fmt::to_string(fmt::join(words, " "));
}

void require_right(Verifier& verifier, const Built& built, const std::string& tag) {
  try {
    if (const Verdict verdict = verifier.check(*built.kernel, *built.engine, built.notes); !verdict.right())
      fail(Status::no_plan, "{} gives a wrong result: {}", tag, verdict.fault);
  } catch (const std::bad_alloc&) {
    fail(Status::out_of_memory, "there is no room to check {}", tag);
  }
}

}  // namespace

Selector::Selector(const std::shared_ptr<Context>& context, Problem problem, const Options& options,
                   std::optional<PackedFormat> format, Predicate predicate)
    : context_(context),
      problem_(std::move(problem)),
      options_(options),
      filter_(options, std::move(predicate)),
      catalogue_(permitted_engines(context->usable_device(), options, context->added_engines), problem_,
                 options.cold_for(problem_), std::move(format)),
      thrift_(catalogue_, problem_, *context->device, options.byte_price) {}

Admits Selector::avoiding(std::span<const Measurement> failures) const {
  std::vector<std::pair<size_t, Description>> failed;
  for (const Measurement& result : failures) {
    if (const auto candidate = result.failed() ? catalogue_.find(result.tag) : std::nullopt)
      failed.push_back(catalogue_.identity(*candidate));
  }
  return [this, failed = std::move(failed)](const Candidate& candidate) {
    return (failed.empty() || std::ranges::count(failed, catalogue_.identity(candidate)) == 0) &&
           filter_.admits(catalogue_, candidate);
  };
}

std::optional<Candidate> Selector::fit(const Choice& choice, const Admits& admits) const {
  const std::vector<Candidate> path = catalogue_.descent_from(choice.tag, admits);
  if (path.empty()) return std::nullopt;
  const double limit = path.back().estimate * choice.tolerance;
  return *std::find_if(path.begin(), path.end() - 1, [&](const Candidate& each) { return each.estimate <= limit; });
}

Sample Selector::sample_of(const Candidate& candidate, std::optional<Measurement> measurement) const {
  Choice choice{catalogue_.full_tag(candidate), 1};
  if (measurement) {
    // The measurement overrules the cost model. So at other sizes, the model may rate the choice as far below its own
    // favourite as it does here, and a little further.
    constexpr double kLeeway = 1.08;
    const std::vector<Candidate> path = catalogue_.descent_from(choice.tag, avoiding());
    choice.tolerance = kLeeway * (path.empty() ? 1 : candidate.estimate / path.back().estimate);
  }
  return {problem_, std::move(choice), catalogue_.format_of(candidate), candidate.estimate,
          measurement ? std::move(*measurement) : Measurement{.tag = catalogue_.tag(candidate)}};
}

Built Selector::build(const Catalogue& catalogue, const Candidate& candidate, const LocalSizeTable* lender) const {
  Built built = catalogue.build(candidate);
  if (options_.mode == Mode::heuristic || !built.engine->staged) return built;
  return StageTuner(*context_, options_).with_stored_sizes(built, lender);
}

Plan Selector::unmeasured_plan(const Catalogue& catalogue, const Candidate& candidate, Source source,
                               const LocalSizeTable* lender) const {
  const std::string tag = catalogue.tag(candidate);
  const EngineInfo& engine = catalogue.info(candidate.engine);
  // A library's faults belong to a kernel and not to a size, so a new size of a range does not wait for another check.
  const std::string key = catalogue.is_doubtful(candidate)
                              ? fmt::format("{} {} {} {}", context_->device->fingerprint(), engine.version, tag,
                                            text_without_sizes(problem_))
                              : "";
  const bool is_doubted = !key.empty() && !context_->store.get(kCheckedKind, key);
  // No conformance test vouches for a program's own engine, and it was checked only at the neighbour's size.
  std::optional<Verifier> verifier;  // It comes first, so that nothing is built if there is no room to check it.
  if (is_doubted || (source == Source::neighbour && context_->added_engines.has(engine.name)))
    verifier.emplace(*context_->device, problem_, &context_->store);
  const Built built = build(catalogue, candidate, lender);
  if (verifier) require_right(*verifier, built, tag);
  if (is_doubted) context_->store.put(kCheckedKind, key, "ok");
  return {context_, problem_, built, {.tag = tag}, source, options_.denormals};
}

std::optional<Plan> Selector::fitted_plan(const Choice& choice, Source source, const Admits& admits,
                                          const LocalSizeTable* lender) const {
  const std::optional<Candidate> candidate = fit(choice, admits);
  if (!candidate) return std::nullopt;
  try {
    return unmeasured_plan(catalogue_, *candidate, source, lender);
  } catch (const std::runtime_error& error) {
    warn(fmt::format("{} cannot stand in for {}: {}", catalogue_.tag(*candidate), printable(choice.tag, 200),
                     error.what()));
    return std::nullopt;
  }
}

Plan Selector::heuristic_plan(std::vector<Measurement> failures, Source source) const {
  Admits admits = avoiding(failures);
  const auto try_candidate = [&](const Candidate& candidate, bool checked = true) -> std::optional<Plan> {
    try {
      if (checked) return unmeasured_plan(catalogue_, candidate, source);
      return Plan(context_, problem_, build(catalogue_, candidate), {.tag = catalogue_.tag(candidate)}, source,
                  options_.denormals);
    } catch (const std::exception& error) {
      failures.push_back({.tag = catalogue_.tag(candidate), .outcome = Outcome::build_failed, .message = error.what()});
      admits = avoiding(failures);
      return std::nullopt;
    }
  };
  // Only a rival may lose NaN. It runs what its library puts first, and as its users would, it does so unchecked.
  const bool is_rival = (options_.consent & kLosesNan) != 0 && catalogue_.engine_count() == 1;
  if (const RankedFamily* family = is_rival ? catalogue_.ranked_family(0) : nullptr) {
    for (const Config& config : family->users_order()) {
      const Candidate candidate = catalogue_.candidate(0, config).value();
      if (auto plan = admits(candidate) ? try_candidate(candidate, false) : std::nullopt) return std::move(*plan);
    }
  }
  if (const std::vector<Candidate> usual = defaults(admits); !usual.empty()) {
    if (auto plan = try_candidate(usual.front())) return std::move(*plan);
  }
  for (const Candidate& candidate : catalogue_.list()) {
    if (auto plan = admits(candidate) ? try_candidate(candidate) : std::nullopt) return std::move(*plan);
  }
  give_up(failures);
}

void Selector::give_up(const std::vector<Measurement>& results) const {
  const std::string text = canonical_text(problem_);
  if (problem_.is_attention() && context_->device->is_accelerator())
    fail(Status::unsupported, "attention runs only on the CPU: {}", text);
  if (catalogue_.engine_count() == 0) fail(Status::unsupported, "none of the permitted engines applies to: {}", text);
  const std::string failures = failures_text(results);
  if (!failures.empty()) fail(Status::no_plan, "no candidate works for: {}{}", text, failures);
  if (!results.empty() && !results.front().ok())
    fail(Status::no_plan, "nothing was tried: {}", results.front().message);
  const auto needs_fast_math = [&](const Candidate& each) {
    return filter_.lacks_consent(catalogue_.notes(each) & kFastMath);
  };
  if (const auto all = catalogue_.list(); !all.empty() && std::ranges::all_of(all, needs_fast_math))
    fail(Status::no_plan, "all candidates of the permitted engines need math=fast: {}", text);
  fail(Status::no_plan, "the options permit no candidate for: {}", text);
}

}  // namespace hone::impl
