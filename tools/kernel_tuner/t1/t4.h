// T4, the JSON format in which tuners exchange results. hone writes version 1.0.0 of its schema.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "tools/kernel_tuner/kernel/specification.h"
#include "tune/measure/measurement.h"

namespace hone::impl {

// T4's `invalidity` for each Outcome. T4 has no word for a crash, so each result also has hone's status and message.
inline constexpr std::array<std::string_view, kOutcomeNames.size()> kInvalidities{
    "correct", "compile", "runtime", "correctness", "runtime", "timeout", "constraints"};

// {knob: typed value} for a tag of the space.
nlohmann::ordered_json configuration_of(const Space& space, const std::string& tag);

struct T4Metadata {
  TimeUnit unit;
  std::string device, check;
};

std::string write_t4(const Space& space, std::span<const Measurement> results, const T4Metadata& metadata);

}  // namespace hone::impl
