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

// All but the engine's version. docs/store.md gives the order.
Fields fields_of(const Measurement& result);
std::optional<Measurement> measurement_of(const Fields& fields);
std::string packed(const Measurement& result);
std::optional<Measurement> unpacked_measurement(std::string_view bytes);

}  // namespace hone::impl
