#include "plan/custom/earlier_searches.h"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>

#include "base/digest.h"
#include "store/tables.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

std::string family_prefix(const Tuning& tuning) { return fmt::format("family {} ", digest_of(tuning.family)); }

std::string conclusion_key(const Space& space, const Tuning& tuning) {
  std::set<Fields> values;  // Their order does not matter.
  for (const Dimension& knob : space.dimensions()) {
    for (const Value& value : knob.values) values.insert({knob.name, text_of(value)});
  }
  const std::string all = fmt::format("{} {} {} ", space.size().admitted, tuning.max_evaluations, tuning.budget);
  Fields fields{all};
  for (const Fields& value : values) fields.push_back(packed(value));
  return "concluded " + results_prefix(tuning) + digest_of(packed(fields));
}

// The logarithms of the whole numbers in it.
std::vector<double> magnitudes_in(std::string_view size) {
  std::vector<double> numbers;
  for (size_t i = 0; i < size.size(); ++i) {
    const auto is_digit = [&](size_t at) { return size[at] >= '0' && size[at] <= '9'; };
    if (is_digit(i) && (i == 0 || !is_digit(i - 1))) numbers.push_back(0);
    if (is_digit(i)) numbers.back() = 10 * numbers.back() + (size[i] - '0');
  }
  for (double& number : numbers) number = std::log1p(number);
  return numbers;
}

double distance_between(std::string_view size, std::string_view other) {
  const std::vector<double> own = magnitudes_in(size), theirs = magnitudes_in(other);
  if (own.size() != theirs.size()) return HUGE_VAL;
  double sum = 0;
  for (size_t i = 0; i < own.size(); ++i) sum += own[i] == theirs[i] ? 0 : std::abs(own[i] - theirs[i]);
  return sum;
}

}  // namespace

// Exports take only rows that read as measurements, so the size is stored as a measurement's message.
void note_as_relative(const Tuning& tuning) {
  if (tuning.store == nullptr || tuning.family.empty()) return;
  tuning.store->put(kMeasurementKind, family_prefix(tuning) + results_prefix(tuning),
                    packed(Measurement{.tag = "", .message = tuning.size}));
}

std::vector<std::vector<Measurement>> results_of_relatives(const Tuning& tuning) {
  constexpr size_t kMostRelatives = 3;
  if (tuning.store == nullptr || tuning.family.empty()) return {};
  const std::string family = family_prefix(tuning), own = results_prefix(tuning);
  std::multimap<double, std::string> prefixes;
  for (const auto& [key, value] : tuning.store->artefacts(kMeasurementKind, family)) {
    const std::optional<Measurement> note = unpacked_measurement(value);
    if (const std::string prefix = key.substr(family.size()); note && prefix != own)
      prefixes.emplace(distance_between(tuning.size, note->message), prefix);
  }
  std::vector<std::vector<Measurement>> relatives;
  for (auto each = prefixes.begin(); each != prefixes.end() && relatives.size() < kMostRelatives; ++each) {
    relatives.emplace_back();
    for (const auto& [key, value] : tuning.store->artefacts(kMeasurementKind, each->second)) {
      if (std::optional<Measurement> result = unpacked_measurement(value))
        relatives.back().push_back(std::move(*result));
    }
  }
  return relatives;
}

void note_as_concluded(const Space& space, const Tuning& tuning) {
  if (tuning.store != nullptr)
    tuning.store->put(kMeasurementKind, conclusion_key(space, tuning), packed(Measurement{.tag = ""}));
}

bool was_concluded(const Space& space, const Tuning& tuning) {
  return tuning.store != nullptr && tuning.store->get(kMeasurementKind, conclusion_key(space, tuning));
}

}  // namespace hone::impl
