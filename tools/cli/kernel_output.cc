// What hone kernel prints.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/log.h"
#include "tools/cli/kernel.h"
#include "tools/cli/report/describe.h"
#include "tools/cli/table.h"
#include "tools/kernel_tuner/t1/t4.h"

namespace hone::impl::cli {
namespace {

// A whole number for as long as a double holds it exactly.
Json count_of(double count) { return count < 0x1p53 ? Json(std::llround(count)) : Json(count); }

Json json_of(const Space& space) {
  const Space::Size size = space.size();
  return {{"knobs", space.dimensions().size()},
          {"combinations", count_of(size.combinations)},
          {"size", count_of(size.admitted)},
          {"exact", size.exact}};
}

Json json_of(const Subject& subject, const Findings& findings) {
  Json candidates = Json::array(), best;
  for (size_t i = 0; i < findings.results.size(); ++i) {
    const Measurement& m = findings.results[i];
    candidates.push_back({{"configuration", configuration_of(subject.space, m.tag)},
                          {"status", name(m.outcome)},
                          {"seconds", seconds_or_null(m.ok() ? m.seconds : 0)},
                          {"message", m.message},
                          {"error", m.error},
                          {"build_seconds", m.build_seconds},
                          {"stored", i < findings.stored}});
  }
  if (const Measurement* m = findings.best())
    best = {{"configuration", configuration_of(subject.space, m->tag)}, {"seconds", m->seconds}};
  return {{"kernel", subject.name},
          {"size", subject.size.empty() ? Json() : Json(subject.size)},
          {"device", findings.device},
          {"space", json_of(subject.space)},
          {"strategy", kExplorationNames.at(size_t(findings.exploration))},
          {"checked", subject.checked},
          {"check", subject.check},
          {"best", best},
          {"evaluations", findings.results.size() - findings.stored},
          {"stored", findings.stored},
          {"candidates", candidates}};
}

void print_ranking(const Findings& findings) {
  constexpr int64_t kRowsOfAStatus = 8;
  Table table({"configuration", "status", ">time", ""});
  std::array<int64_t, kOutcomeNames.size()> counts{};
  for (const Measurement* m : findings.ranking()) {
    if (++counts.at(size_t(m->outcome)) <= kRowsOfAStatus)
      table.add({m->tag, std::string(name(m->outcome)), time_text(m->ok() ? m->seconds : 0), gist_of(m->message)});
  }
  table.print();
  for (size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > kRowsOfAStatus)
      fmt::print("{} more are {}; --json lists them\n", counts[i] - kRowsOfAStatus, kOutcomeNames[i]);
  }
}

void print_search(const Subject& subject, const Findings& findings) {
  print_ranking(findings);
  fmt::print("\n{}{}{} on {}\n{}: {} evaluated by {} search, and {} from the store\n{}\n", subject.name,
             subject.size.empty() ? "" : " at the size ", subject.size, findings.device, size_text(subject.space),
             findings.results.size() - findings.stored, kExplorationNames.at(size_t(findings.exploration)),
             findings.stored, subject.check);
  if (const Measurement* best = findings.best())
    fmt::print("best: {}  {}\n", best->tag, trimmed(time_text(best->seconds)));
}

}  // namespace

std::vector<const Measurement*> Findings::ranking() const {
  std::vector<const Measurement*> all(results.size());
  std::ranges::transform(results, all.begin(), [](const Measurement& m) { return &m; });
  std::ranges::stable_sort(all, {}, [](const Measurement* m) { return m->ok() ? m->seconds : HUGE_VAL; });
  return all;
}

const Measurement* Findings::best() const {
  const std::vector<const Measurement*> all = ranking();
  return !all.empty() && all.front()->ok() ? all.front() : nullptr;
}

std::string size_text(const Space& space) {
  const Space::Size size = space.size();
  return fmt::format("{}{:.0f} configurations", size.exact ? "" : "about ", size.admitted);
}

void print_space(const Subject& subject, bool json) {
  if (json) return print_json({{"kernel", subject.name}, {"space", json_of(subject.space)}, {"check", subject.check}});
  Table table({"knob", ">count", "values"});
  for (const auto& [knob, values] : subject.space.dimensions()) {
    std::vector<std::string> texts(values.size());
    std::ranges::transform(values, texts.begin(), text_of);
    table.add({knob, std::to_string(values.size()), printable(fmt::format("{}", fmt::join(texts, " ")))});
  }
  table.print();
  fmt::print("\n{}: {}, of {:.0f} combinations\n{}\n", subject.name, size_text(subject.space),
             subject.space.size().combinations, subject.check);
}

void print_findings(std::span<const std::shared_ptr<const Subject>> subjects, std::span<const Findings> found,
                    bool json) {
  if (json && !subjects.front()->checked) warn(subjects.front()->check);
  Json all = Json::array();
  for (size_t i = 0; i < found.size(); ++i) {
    if (!json && i > 0) fmt::print("\n");
    json ? all.push_back(json_of(*subjects[i], found[i])) : print_search(*subjects[i], found[i]);
  }
  if (json) print_json(subjects.size() == 1 ? all.front() : Json{{"sizes", all}});
}

std::string header_of(const Subject& subject, const Findings& findings) {
  const Measurement& best = *findings.best();
  return fmt::format("// The fastest configuration of {} that hone found: {} on {}.\n// {}.\n{}", subject.name,
                     trimmed(time_text(best.seconds)), printable(findings.device, 400), subject.check,
                     subject.macros(subject.space.find(best.tag).value()));
}

}  // namespace hone::impl::cli
