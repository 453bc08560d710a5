#include "tools/kernel_tuner/t1/t4.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/words.h"

namespace hone::impl {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::array<std::string_view, kTimeUnitNames.size()> kUnitSigns{"s", "ms", "us", "ns"};

Json entry_of(const Space& space, const Measurement& result, TimeUnit unit) {
  const double scale = std::pow(1000.0, static_cast<int>(unit));
  Json runtimes = Json::array(), measurements = Json::array();
  for (const double sample : result.samples) runtimes.push_back(sample * scale);
  if (result.ok())
    measurements.push_back(
        {{"name", "time"}, {"value", result.seconds * scale}, {"unit", kUnitSigns.at(size_t(unit))}});
  // The schema has the first name for the time of building, and Kernel Tuner's files the second.
  const double building = result.build_seconds * scale;
  return {{"configuration", configuration_of(space, result.tag)},
          {"times", {{"compilation_time", building}, {"compilation", building}, {"runtimes", runtimes}}},
          {"invalidity", kInvalidities.at(size_t(result.outcome))},
          {"correctness", result.ok() ? 1 : 0},
          {"measurements", measurements},
          {"objectives", {"time"}},
          {"status", name(result.outcome)},
          {"message", result.message}};
}

}  // namespace

Json configuration_of(const Space& space, const std::string& tag) {
  const Point point = space.find(tag).value();
  Json configuration = Json::object();
  for (size_t i = 0; i < point.size(); ++i)
    std::visit([&](const auto& value) { configuration[space.dimensions()[i].name] = value; }, space.value(point, i));
  return configuration;
}

std::string write_t4(const Space& space, std::span<const Measurement> results, const T4Metadata& metadata) {
  Json entries = Json::array();
  for (const Measurement& result : results) entries.push_back(entry_of(space, result, metadata.unit));
  const Json document{{"schema_version", "1.0.0"},
                      {"metadata",
                       {{"timeunit", lower_case(kTimeUnitNames.at(size_t(metadata.unit)))},
                        {"tuner", "hone " HONE_VERSION},
                        {"device", metadata.device},
                        {"check", metadata.check}}},
                      {"results", entries}};
  return document.dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace hone::impl
