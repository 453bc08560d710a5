// A list of strings as one string, as format 1 of the store has it in keys and values: each field is its length, a
// colon, and its bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tune/measure/measurement.h"

namespace hone::impl {

using Fields = std::vector<std::string>;

std::string packed(const Fields& fields);
// Nothing if `bytes` is no result of packed().
std::optional<Fields> unpacked(std::string_view bytes);

// The fields are: tag, status, message, seconds (of a timeout, its limit), build seconds, error, notes, workspace, and
// then the samples. The engine's version is left out. Stores hold this order, so it must not change.
Fields fields_of(const Measurement& result);
std::optional<Measurement> measurement_of(const Fields& fields);
std::string packed(const Measurement& result);
std::optional<Measurement> unpacked_measurement(std::string_view bytes);

}  // namespace hone::impl
