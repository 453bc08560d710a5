// T4, the format in which tuners exchange results.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>

#include "tools/kernel_tuner/kernel/specification.h"
#include "tune/measure/measurement.h"

namespace hone::impl {

// By Outcome. T4 has no word for a crash, so hone's own status stands beside it.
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
