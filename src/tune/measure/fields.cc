#include "tune/measure/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/words.h"

namespace hone::impl {

std::string packed(const Fields& fields) {
  std::string bytes;
  for (const std::string& field : fields) bytes += fmt::format("{}:{}", field.size(), field);
  return bytes;
}

std::optional<Fields> unpacked(std::string_view bytes) {
  Fields fields;
  while (!bytes.empty()) {
    const size_t colon = bytes.find(':');
    const int64_t length = colon == std::string_view::npos ? -1 : to_integer(bytes.substr(0, colon)).value_or(-1);
    if (length < 0 || size_t(length) >= bytes.size() - colon) return std::nullopt;
    fields.emplace_back(bytes.substr(colon + 1, length));
    bytes.remove_prefix(colon + 1 + length);
  }
  return fields;
}

Fields fields_of(const Measurement& result) {
  Fields fields{result.tag, std::string(name(result.outcome)), result.message};
  for (const double number :
       {result.seconds, result.build_seconds, result.error, double(result.notes), double(result.workspace)})
    fields.push_back(fmt::to_string(number));
  for (const double sample : result.samples) fields.push_back(fmt::to_string(sample));
  return fields;
}

std::optional<Measurement> measurement_of(const Fields& fields) {
  enum Field { tag, status, message, seconds, build_seconds, error, notes, workspace, samples };
  if (fields.size() < samples) return std::nullopt;
  const auto outcome = outcome_named(fields[status]);
  if (!outcome) return std::nullopt;
  const auto number = [&](size_t field) { return to_real(fields[field]).value_or(HUGE_VAL); };
  const auto count = [&](size_t field) { return int64_t(std::clamp(number(field), 0.0, 1e18)); };
  Measurement result{.tag = fields[tag],
                     .outcome = *outcome,
                     .message = fields[message],
                     .seconds = number(seconds),
                     .build_seconds = number(build_seconds),
                     .error = number(error),
                     .notes = Notes(count(notes)),
                     .workspace = size_t(count(workspace))};
  for (size_t field = samples; field < fields.size(); ++field) result.samples.push_back(number(field));
  return result;
}

std::string packed(const Measurement& result) { return packed(fields_of(result)); }

std::optional<Measurement> unpacked_measurement(std::string_view bytes) {
  return measurement_of(unpacked(bytes).value_or(Fields{}));
}

}  // namespace hone::impl
