#include "tools/kernel_tuner/t1/recording.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/files.h"
#include "base/lines.h"
#include "tools/formats/gzip.h"
#include "tools/kernel_tuner/t1/field.h"
#include "tools/kernel_tuner/t1/t4.h"

namespace hone::impl {
namespace {

using nlohmann::json;

// Seconds. Both formats count in milliseconds unless they say otherwise.
constexpr double kUsualUnit = 1e-3;

constexpr auto kUnits =
    std::to_array<std::string_view>({"seconds", "s", "milliseconds", "ms", "microseconds", "us", "nanoseconds", "ns"});

// Nothing if it is no unit of time.
std::optional<double> seconds_if_time(const Field& unit) {
  const std::string text = lower_case(unit.string());
  if (text == "miliseconds") return 1e-3;  // As the files of the benchmark hub spell it.
  if (text == "\u00b5s" || text == "\u03bcs") return 1e-6;
  const size_t place = std::ranges::find(kUnits, text) - kUnits.begin();
  const size_t thousands = place / 2;
  return place < kUnits.size() ? std::optional(std::pow(1e-3, thousands)) : std::nullopt;
}

double seconds_in(const Field& unit) {
  const std::optional<double> seconds = seconds_if_time(unit);
  if (!seconds) unit.choice(kUnits);  // It refuses the unit, and lists those that there are.
  return seconds.value();
}

double time_in(const Field& field) {
  if (field.number() < 0) field.refuse("a time cannot be negative");
  return field.number();
}

// Names and values may end up in a header of macros.
std::string one_line(std::string text, const Field& place) {
  if (text.find_first_of("\r\n") != std::string::npos) place.refuse("this holds a line break");
  return text;
}

// Kernel Tuner also tunes over tuples, which become their text.
Value value_in(const Field& field) {
  if (field.is_array()) return field.canonical_text();
  const Object value = field.literal();
  if (value.is_string()) return one_line(value.string(), field);
  if (value.is_bool()) return value.truth();
  return value.is_whole() ? Value(value.whole()) : Value(static_cast<double>(value.number()));
}

struct Reading {
  Recorded result;  // Skipped if it broke a constraint.
  std::optional<double> unit = {};
  double likely_unit = kUsualUnit;  // If neither it nor the file states one.
};

Reading cache_result(const Field& entry) {
  constexpr double kOldFailure = 1e20;  // The time that early versions gave a failure.
  const std::optional<Field> error = entry.find("__error__");
  const Field time = error ? *error : entry.at("time");
  if (!time.is_string()) {
    if (time_in(time) >= kOldFailure) return {{Outcome::run_failed, 0, "recorded as a failure"}};
    return {{Outcome::ok, time_in(time)}};
  }
  constexpr auto kErrors = std::to_array<std::string_view>(
      {"InvalidConfig", "CompilationFailedConfig", "RuntimeFailedConfig", "ErrorConfig"});
  constexpr std::array kOutcomes{Outcome::skipped, Outcome::build_failed, Outcome::run_failed, Outcome::run_failed};
  return {{kOutcomes.at(time.choice(kErrors)), 0, "recorded as " + time.string()}};
}

// The measurement that is named "time", else an objective that has a unit of time.
std::optional<Reading> measured_time(const Field& entry) {
  const std::optional<Field> named = entry.find("objectives");
  const std::vector<Field> objectives = !named              ? std::vector<Field>()
                                        : named->is_array() ? named->items()
                                                            : std::vector{*named};
  std::optional<Reading> found;
  for (const Field& measurement : entry.items_of("measurements")) {
    const std::string name = measurement.at("name").string();
    std::optional<Field> unit = measurement.find("unit");
    if (unit && (!unit->is_string() || unit->string().empty())) unit.reset();
    if (lower_case(name) == "time")
      return Reading{{Outcome::ok, time_in(measurement.at("value"))},
                     unit ? std::optional(seconds_in(*unit)) : std::nullopt};
    if (!found && unit && seconds_if_time(*unit) && std::ranges::count(objectives, name, &Field::string) > 0)
      found = {{Outcome::ok, time_in(measurement.at("value"))}, seconds_in(*unit)};
  }
  return found;
}

// Runtimes have no unit of their own, so a file that states none for all is taken to use that of its measured times.
std::optional<double> unit_of_measurements(const Field& entry) {
  for (const Field& measurement : entry.items_of("measurements")) {
    const std::optional<Field> unit = measurement.find("unit");
    if (unit && unit->is_string() && seconds_if_time(*unit)) return seconds_in(*unit);
  }
  return std::nullopt;
}

Reading t4_result(const Field& entry) {
  const Field invalidity = entry.at("invalidity");
  auto outcome = static_cast<Outcome>(invalidity.choice(kInvalidities));
  if (outcome != Outcome::ok) {
    const std::optional<Field> status = entry.find("status"), message = entry.find("message");
    if (status && status->is_string() && status->string() == name(Outcome::crashed)) outcome = Outcome::crashed;
    return {{outcome, 0, message && message->is_string() ? message->string() : "recorded as " + invalidity.string()}};
  }
  if (const auto correctness = entry.find("correctness"); correctness && !correctness->literal().truth())
    return {{Outcome::wrong, 0, "recorded with a correctness of 0"}};
  if (const std::optional<Reading> measured = measured_time(entry)) return *measured;
  const std::vector<Field> runs = entry.at("times").items_of("runtimes");
  if (runs.empty()) entry.refuse("it is correct, but has neither a measurement named 'time' nor runtimes");
  double sum = 0;
  for (const Field& run : runs) sum += time_in(run);
  return {{outcome, sum / runs.size()}, std::nullopt, unit_of_measurements(entry).value_or(kUsualUnit)};
}

// Takes the entries from the parser one by one: as a tree, a recording would need ten times the size of its text.
class Reader {
 public:
  // Returns whether the parser is to keep what it has parsed.
  bool follow(int depth, json::parse_event_t event, json& parsed) {
    constexpr int kDeepest = 64;
    using Event = json::parse_event_t;
    if (depth > kDeepest) invalid("the JSON is nested more than {} deep", kDeepest);
    if (event == Event::key && depth <= 2) (depth == 1 ? section_ : entry_key_) = parsed.get<std::string>();
    if (event != Event::object_end && event != Event::array_end && event != Event::value) return true;
    if (depth == 1 && section_ == "tune_params_keys") {
      for (const Field& knob : Field::of(parsed, section_).items()) knobs_.push_back({one_line(knob.string(), knob)});
    }
    if (depth != 2 || (section_ != "cache" && section_ != "results")) return true;
    if (section_ == "results") {
      add_t4_entry(Field::of(std::move(parsed), fmt::format("results[{}]", t4_entries_++)));
    } else {
      early_.push_back(Field::of(std::move(parsed), fmt::format("cache[\"{}\"]", printable(entry_key_))));
      if (!knobs_.empty()) add_cache_entries();
    }
    return false;
  }

  Recording finish(const Field& document) {
    if (!document.is_object() || (!document.find("cache") && !document.find("results")))
      invalid("this is no recording: Kernel Tuner's cache has the key 'cache', and T4 has 'results'");
    if (document.find("cache") && document.at("tune_params_keys").items().empty())
      document.at("tune_params_keys").refuse("there are no knobs");
    add_cache_entries();
    const Field metadata = document.find("metadata").value_or(document);
    const std::optional<Field> unit = metadata.find("timeunit");
    const std::optional<double> stated_unit = unit ? std::optional(seconds_in(*unit)) : std::nullopt;

    std::vector<Dimension> dimensions;
    std::vector<std::vector<uint32_t>> places;  // By knob, and by the order in which its values were met.
    for (const Column& knob : knobs_) {
      Dimension& dimension = dimensions.emplace_back(Dimension{knob.name, {}});
      places.emplace_back(knob.met.size());
      for (const auto& [value, serial] : knob.met) {
        places.back()[serial] = dimension.values.size();
        dimension.values.push_back(value);
      }
    }
    std::vector<Point> points;
    std::map<Point, Recorded> results;
    for (auto& [point, reading] : rows_) {
      for (size_t i = 0; i < point.size(); ++i) point[i] = places[i][point[i]];
      reading.result.seconds *= reading.unit.value_or(stated_unit.value_or(reading.likely_unit));
      if (results.emplace(point, std::move(reading.result)).second) points.push_back(std::move(point));
    }
    if (points.empty()) invalid("it records no configuration within its constraints");
    return {label(document.find("kernel_name")), label(document.find("device_name")) + label(metadata.find("device")),
            Space::of_points(std::move(dimensions), std::move(points)), std::move(results)};
  }

 private:
  struct Column {
    std::string name;
    std::map<Value, uint32_t> met = {};
  };

  static std::string label(const std::optional<Field>& field) {
    return field && field->is_string() ? printable(field->string(), 400) : "";
  }

  void add(const Field& configuration, Reading reading) {
    if (reading.result.outcome == Outcome::skipped) return;
    Point point;
    for (Column& knob : knobs_)
      point.push_back(knob.met.emplace(value_in(configuration.at(knob.name)), knob.met.size()).first->second);
    rows_.emplace_back(std::move(point), std::move(reading));
  }

  void add_cache_entries() {
    for (const Field& entry : std::exchange(early_, {})) add(entry, cache_result(entry));
  }

  void add_t4_entry(const Field& entry) {
    const Field configuration = entry.at("configuration");
    const std::vector<std::string> names = configuration.keys();
    if (t4_entries_ == 1) {
      for (const std::string& knob : names) knobs_.push_back({one_line(knob, configuration)});
    }
    if (names.size() > knobs_.size()) configuration.refuse("it has more knobs than the first configuration");
    add(configuration, t4_result(entry));
  }

  std::string section_, entry_key_;
  size_t t4_entries_ = 0;
  std::vector<Field> early_;  // A cache's entries wait for the names of its knobs.
  std::vector<Column> knobs_;
  std::vector<std::pair<Point, Reading>> rows_;
};

}  // namespace

Recording read_recording(const std::string& path) {
  std::string text = read_file(open_file(path), path, kMostTextBytes, "a recording; gzip it");
  return at_place(shown_path(path), [&] {
    text = gunzipped(std::move(text));
    // Other encodings cost a copy, which the usual file is spared.
    if (!text.starts_with("{") || text.find('\0') == 1) text = plain_text(text);
    const size_t last = text.find_last_not_of(" \t\r\n");
    if (last == std::string::npos) invalid("the file is empty");
    // Kernel Tuner closes its cache only when a run ends well.
    if (std::string_view(text).substr(0, last + 1).ends_with("},")) text.replace(last, 1, "}}");
    Reader reader;
    try {
      const auto follow = [&](int depth, json::parse_event_t event, json& parsed) {
        return reader.follow(depth, event, parsed);
      };
      return reader.finish(Field::of(json::parse(text, follow, true, true), ""));
    } catch (const json::exception& error) {
      refuse_json(error);
    }
  });
}

}  // namespace hone::impl
