// measure.hpp.
#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "api/guard.h"
#include "api/module_builder.h"
#include "api/spaces.h"
#include "base/fail.h"
#include "hone/watch.hpp"
#include "plan/context.h"
#include "plan/custom/space_tuner.h"
#include "plan/ranking.h"
#include "tune/measure/fields.h"

namespace hone {
namespace impl {
namespace {

// One call's options, and what they make of it.
class Session {
 public:
  Session(const hone::Builder& given, std::string_view text) {
    constexpr std::array<std::string_view, 7> kSharedKeys{"device", "threads",  "db",     "base_db",
                                                          "budget", "sampling", "timeout"};
    constexpr std::array<std::string_view, 9> kOwnKeys{"baseline", "mode", "retune", "strategy", "max_evaluations",
                                                       "seed",     "name", "size",   "isolate"};
    bool isolate = std::holds_alternative<Module>(given), afresh = false;
    Options options;
    for (const std::string& each : split_words(text)) {
      const Word word = to_word(each);
      if (std::ranges::count(kSharedKeys, word.key) > 0) {
        std::ranges::find(option_keys(), word.key, &OptionKey::name)->read(word, options);
      } else if (word.key == "max_evaluations") {
        tuning.max_evaluations = word.integer(1, INT64_MAX);
      } else if (word.key == "name") {
        tuning.kernel = tuning.family = word.value;
      } else if (word.key == "baseline") {
        has_baseline = word.flag();
      } else if (word.key == "size") {
        tuning.size = word.value;
      } else if (word.key == "mode") {
        tuning.effort = static_cast<Effort>(word.choice(kEffortNames));
      } else if (word.key == "retune") {
        afresh = word.flag();
      } else if (word.key == "isolate") {
        isolate = word.flag();
      } else if (!tuning.ExplorerOptions::read(word)) {
        std::vector<std::string_view> names(kSharedKeys.begin(), kSharedKeys.end());
        names.insert(names.end(), kOwnKeys.begin(), kOwnKeys.end());
        word.refuse("the measurer has no such option; " + suggestion(word.key, names));
      }
    }
    if (afresh) tuning.effort = Effort::retune;
    apply_options(options, tuning);
    tuning.interrupted = Watch::current();
    tuning.locked_device = options.device;
    tuning.device = open_device(options, nullptr, nullptr)->fingerprint();
    if (tuning.kernel.empty() && !options.db.value_or("").empty())
      invalid("db={}: results are stored under a name, so give name= too", printable(*options.db, 400));
    if (!tuning.kernel.empty()) tuning.store = &store_.emplace(store_place(options.db), options.base_db);
    if (!tuning.size.empty()) tuning.kernel = packed(Fields{tuning.kernel, tuning.size});
    builder = module_builder(given, isolate, {.run = options.timeout}, tuning.threads);
    if (const auto* module = std::get_if<Module>(&given)) {
      const char* libraries = std::getenv("LD_LIBRARY_PATH");
      tuning.kernel += fmt::format("\n{}\n{}", std::filesystem::absolute(module->path).string(),
                                   libraries != nullptr ? libraries : "");
      tuning.folder = "/";
    }
  }

  SpaceTuning tuning;
  bool has_baseline = false;
  std::unique_ptr<Builder> builder;

 private:
  std::optional<Store> store_;
};

// Lets a builder of encoded configurations build the points of a space.
class PointBuilder final : public Builder {
 public:
  PointBuilder(const Space& space, Builder& inner) : space_(space), inner_(inner) {}

  std::unique_ptr<Runner> build(const std::string& tag) override { return inner_.build(translated(tag)); }
  bool isolated() const override { return inner_.isolated(); }

  std::vector<Entry> build_all(std::span<const std::string> tags, int threads) override {
    std::vector<std::string> inner_tags;
    for (const std::string& tag : tags) inner_tags.push_back(translated(tag));
    std::vector<Entry> entries = inner_.build_all(inner_tags, threads);
    for (size_t i = 0; i < tags.size(); ++i) entries[i].result.tag = tags[i];
    return entries;
  }

  Configuration configuration(const std::string& tag) const {
    return configuration_at(space_, space_.find(tag).value());
  }

 private:
  std::string translated(const std::string& tag) const { return encoded(configuration(tag)); }

  const Space& space_;
  Builder& inner_;
};

Result result_of(Configuration configuration, const Measurement& m) {
  return {std::move(configuration), std::string(name(m.outcome)), m.message, m.build_seconds, m.seconds, m.samples};
}

}  // namespace
}  // namespace impl

std::vector<Result> measure(std::span<const Configuration> candidates, const Builder& builder,
                            std::string_view options) {
  return impl::guarded([&] {
    const impl::Session session(builder, options);
    std::vector<std::string> tags;
    for (const Configuration& candidate : candidates) tags.push_back(impl::encoded(candidate));
    std::vector<Result> results;
    for (const impl::Measurement& each : impl::measure_list(tags, *session.builder, session.tuning))
      results.push_back(impl::result_of(candidates[results.size()], each));
    return results;
  });
}

std::vector<Result> tune(const Space& space, const Builder& builder, std::string_view options) {
  return impl::guarded([&] {
    const impl::Space searched(impl::dimensions_of(space), impl::conditions_of(space));
    impl::Session session(builder, options);
    if (session.has_baseline) session.tuning.first = {searched.first()};
    impl::PointBuilder points(searched, *session.builder);
    std::vector<Result> results;
    for (const impl::Measurement& each : impl::tune_space(searched, points, session.tuning).results)
      results.push_back(impl::result_of(points.configuration(each.tag), each));
    return results;
  });
}

Result fastest(std::span<const Result> results) {
  const auto best =
      std::ranges::min_element(results, {}, [](const Result& r) { return std::pair(!r.ok(), r.seconds); });
  if (best != results.end() && best->ok()) return *best;
  std::vector<impl::Measurement> failures;
  for (const Result& result : results) {
    if (const auto outcome = impl::outcome_named(result.status))
      failures.push_back({result.configuration.describe(), *outcome, result.message});
  }
  impl::fail(Status::no_plan, "none of {} candidates works{}", results.size(), impl::failures_text(failures));
}

}  // namespace hone
