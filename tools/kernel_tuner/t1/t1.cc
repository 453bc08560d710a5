#include "tools/kernel_tuner/t1/t1.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "tools/kernel_tuner/t1/sections.h"

namespace hone::impl {
namespace t1 {

Expression Setting::varying(const Field& field) {
  Expression expression = field.expression(scope);
  for (const size_t knob : expression.lists()) {
    for (const Value& value : scope.knobs[knob].values) essence += text_of(value) + '\n';
  }
  return expression;
}

Expression Setting::fixed(const Field& field, bool has_index) {
  scope.has_index = has_index;
  Expression expression = varying(field);
  scope.has_index = false;
  for (const size_t knob : expression.uses()) {
    if (const auto& [name, values] = scope.knobs[knob]; values.size() > 1)
      field.refuse(
          fmt::format("all candidates share this, so it cannot depend on {0}; max({0}) is its largest value", name));
  }
  return expression;
}

// Only the result matters, so a new value that leaves max(knob) as it was keeps the stored results.
Object Setting::constant(const Field& field) {
  Object value = Setting(*this).fixed(field).evaluate(Point(scope.knobs.size()));
  essence += value.text() + '\n';
  return value;
}

}  // namespace t1

namespace {

// hone's own names, then Kernel Tuner's and KTT's.
constexpr auto kSearches = std::to_array<std::pair<std::string_view, Exploration>>({
    {"exhaustive", Exploration::exhaustive},
    {"random", Exploration::random},
    {"local", Exploration::local},
    {"model", Exploration::model},
    {"brute_force", Exploration::exhaustive},
    {"deterministic", Exploration::exhaustive},
    {"random_sample", Exploration::random},
    {"greedy_ils", Exploration::local},
    {"greedy_mls", Exploration::local},
    {"bayes_opt", Exploration::model},
});

void read_search(const Field& section, Specification& result) {
  section.expect_keys({"Name", "Attributes"});
  const Field name = section.at("Name");
  for (const auto& [known, exploration] : kSearches) {
    if (known == lower_case(name.string())) result.wishes.exploration = exploration;
  }
  if (!result.wishes.exploration)
    result.warnings.push_back(
        fmt::format("{}: hone has no search '{}', and uses its own", name.path(), printable(name.string())));
}

// The tightest of each kind counts.
void read_budget(const Field& section, Specification& result) {
  enum Kind { duration, count, fraction };
  for (const Field& entry : section.is_object() ? std::vector{section} : section.items()) {
    entry.expect_keys({"Type", "BudgetValue"});
    const auto kind = entry.at("Type").choice<Kind>({"TuningDuration", "ConfigurationCount", "ConfigurationFraction"});
    const Field field = entry.at("BudgetValue");
    const auto value = double(field.number());
    if (value <= 0) field.refuse("expected more than 0");
    if (kind == fraction && value > 1) field.refuse("a fraction is at most 1");
    const auto tighten = [](auto& limit, auto to) { limit = limit == 0 ? to : std::min(limit, to); };
    const double evaluations = std::ceil(kind == fraction ? value * result.space.size().admitted : value);
    kind == duration ? tighten(result.wishes.budget, value)
                     : tighten(result.wishes.max_evaluations, int64_t(std::min(evaluations, 1e18)));
  }
}

void read_general(const Field& section, Specification& result) {
  section.expect_keys({"FormatVersion", "LoggingLevel", "TimeUnit", "OutputFile", "OutputFormat"});
  if (const auto unit = section.find("TimeUnit"))
    result.wishes.time_unit = static_cast<TimeUnit>(unit->choice(kTimeUnitNames));
  if (const auto file = section.find("OutputFile")) {
    result.wishes.output_file = file->string() + (file->string().ends_with(".json") ? "" : ".json");
  }
  if (const auto format = section.find("OutputFormat"); format && format->choice<int>({"JSON", "XML"}) != 0)
    result.warnings.push_back(format->path() + ": hone writes its results as JSON");
}

DeviceChoice read_device(const Field& section) {
  section.expect_keys({"PlatformId", "DeviceId", "Name"});
  DeviceChoice choice{section.path()};
  if (const auto id = section.find("PlatformId")) choice.platform = id->whole(0);
  if (const auto id = section.find("DeviceId")) choice.device = id->whole(0);
  if (const auto name = section.find("Name")) choice.name = name->string();
  return choice;
}

// Lets expressions name ProblemSize, unless it depends on a knob and so has no single value.
void name_problem_size(const Field& size, t1::Setting& setting) {
  Object::List sizes;
  for (const Field& each : size.is_array() ? size.items() : std::vector{size}) {
    const std::set<size_t> uses = each.expression(setting.scope).uses();
    if (std::ranges::any_of(uses, [&](size_t knob) { return setting.scope.knobs[knob].values.size() > 1; })) return;
    sizes.push_back(setting.constant(each));
  }
  setting.scope.constants["ProblemSize"] = size.is_array() ? Object(sizes) : sizes.front();
}

void expect_kernel_keys(const Field& section) {
  section.expect_keys({"Language",
                       "KernelName",
                       "KernelFile",
                       "CompilerOptions",
                       "GlobalSize",
                       "LocalSize",
                       "GlobalSizeType",
                       "ProblemSize",
                       "GridDivX",
                       "GridDivY",
                       "GridDivZ",
                       "SharedMemory",
                       "Device",
                       "Arguments",
                       "ReferenceArguments",
                       "ReferenceKernel",
                       "Baseline",
                       "ValidationMethod",
                       "ValidationThreshold",
                       "KernelTypeNames"});
}

// Kernel Tuner never reads GlobalSize, and KTT never reads ProblemSize.
void warn_of_two_grids(const Field& section, Specification& result) {
  const bool is_kernel_tuners = std::ranges::count(result.space.dimensions(), "block_size_x", &Dimension::name) > 0;
  if (is_kernel_tuners && section.find("ProblemSize") && !result.kernel.axes.empty() &&
      result.kernel.axes.front().extent.place().starts_with(section.path() + ".GlobalSize"))
    result.warnings.push_back(section.path() +
                              ": the grid is GlobalSize; add a GridDivX to divide ProblemSize, as Kernel Tuner does");
}

// A reference kernel may share its file with the tuned one, so it too is given a sound set of macros.
void read_reference(const Field& document, const std::string& baseline, t1::Setting& setting, Specification& result) {
  const Field knobs = document.at("ConfigurationSpace"), section = document.at("KernelSpecification");
  const Space& space = result.space;
  const std::optional<Field> named = section.find("Baseline"), own = section.find("ReferenceKernel");
  if (baseline.empty() ? named && named->is_string() && named->string() == "none" : baseline == "none") {
    result.may_go_unchecked = true;
  } else if (!baseline.empty()) {
    result.baseline = at_place("--baseline", [&] { return t1::read_baseline(knobs, space, baseline); });
  } else if (named) {
    result.baseline = t1::read_baseline(knobs, space, *named);
  }
  Point usual = result.baseline.value_or(t1::default_point(knobs, space));
  if (!space.admits(usual)) usual = space.first();
  if (own) {
    expect_kernel_keys(*own);
    const KernelSource kernel = t1::read_kernel(*own, setting, &result.kernel);
    result.reference = {kernel, usual, "the reference kernel " + kernel.name};
  } else if (result.baseline) {
    result.reference = {result.kernel, usual, "the baseline " + space.tag(usual)};
  } else if (!result.may_go_unchecked && section.items_of("ReferenceArguments").empty()) {
    result.baseline = usual;
    result.reference = {result.kernel, usual, "the default configuration " + space.tag(usual), true};
  }
  if (result.baseline) setting.essence += "checked by " + space.tag(*result.baseline);
}

}  // namespace

std::string with_problem_size(const std::string& text, const std::string& size) {
  const Field document = Field::parse(text), section = document.at("KernelSpecification");
  const std::optional<Field> stated = section.find("ProblemSize");
  if (!stated) section.refuse("--size replaces its ProblemSize, and it has none");
  nlohmann::json sizes;
  for (const std::string& each : split(size, 'x')) sizes.push_back(Word{"size", each}.integer(1, INT64_MAX));
  if (const size_t rank = stated->is_array() ? stated->items().size() : 1; sizes.size() != rank)
    stated->refuse(fmt::format("it has {} sizes, and --size {} has {}", rank, printable(size), sizes.size()));
  nlohmann::json changed = nlohmann::json::parse(document.canonical_text());
  changed["KernelSpecification"]["ProblemSize"] = stated->is_array() ? sizes : sizes.front();
  return changed.dump();
}

Specification read_t1(const std::string& text, const std::filesystem::path& folder, const std::string& baseline) {
  const Field document = Field::parse(text);
  document.expect_keys({"ConfigurationSpace", "KernelSpecification", "Search", "Budget", "General"});
  const Space space = t1::read_space(document.at("ConfigurationSpace"));
  const Field section = document.at("KernelSpecification");
  expect_kernel_keys(section);
  // In any other place these would be ignored, and nothing would be checked or ruled out.
  for (const auto& [key, home] : {std::pair{"ReferenceArguments", "KernelSpecification"},
                                  {"ReferenceKernel", "KernelSpecification"},
                                  {"Baseline", "KernelSpecification"},
                                  {"Conditions", "ConfigurationSpace"}}) {
    if (const auto stray = document.find(key)) stray->refuse(fmt::format("this belongs in {}", home));
  }
  t1::Setting setting{folder, {space.dimensions()}};
  if (const auto size = section.find("ProblemSize")) name_problem_size(*size, setting);
  Specification result{folder, space, t1::read_kernel(section, setting, nullptr)};
  warn_of_two_grids(section, result);
  result.arguments = t1::read_arguments(section, result.kernel.language, setting);
  read_reference(document, baseline, setting, result);
  result.expectations = t1::read_expectations(section, result.arguments, result.reference.has_value(), setting);
  if (result.reference && !result.reference->assumed && result.expectations.empty())
    invalid("{}.Arguments: the kernel may write none of them, so there is nothing to compare", section.path());
  result.essence = section.canonical_text() + setting.essence;
  if (const auto device = section.find("Device")) result.device = read_device(*device);
  if (const auto search = document.find("Search")) read_search(*search, result);
  if (const auto budget = document.find("Budget")) read_budget(*budget, result);
  if (const auto general = document.find("General")) read_general(*general, result);
  return result;
}

}  // namespace hone::impl
