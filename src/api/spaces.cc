// space.hpp.
#include "api/spaces.h"

#include <algorithm>
#include <numeric>

#include "base/fail.h"
#include "tune/measure/fields.h"

namespace hone {
namespace {

constexpr std::array<std::string_view, 4> kTypeNames{"flag", "integer", "real", "text"};  // In the order of Value.

template <class Type>
const Type& value_of(const Configuration& configuration, const std::string& knob) {
  const auto found = configuration.values.find(knob);
  if (found == configuration.values.end())
    impl::invalid("there is no knob '{}' in {}", impl::printable(knob), configuration.describe());
  if (const auto* value = std::get_if<Type>(&found->second)) return *value;
  impl::invalid("the knob '{}' is of type {}, not {}", impl::printable(knob), kTypeNames.at(found->second.index()),
                kTypeNames.at(Value(Type{}).index()));
}

}  // namespace

bool Configuration::flag(const std::string& knob) const { return value_of<bool>(*this, knob); }
int64_t Configuration::integer(const std::string& knob) const { return value_of<int64_t>(*this, knob); }
const std::string& Configuration::text(const std::string& knob) const { return value_of<std::string>(*this, knob); }

double Configuration::real(const std::string& knob) const {
  const bool whole = values.contains(knob) && std::holds_alternative<int64_t>(values.at(knob));
  return whole ? double(integer(knob)) : value_of<double>(*this, knob);
}

std::string Configuration::describe() const {
  std::string words;
  for (const auto& [knob, value] : values)
    words += fmt::format("{}{}={}", words.empty() ? "" : ",", knob, impl::text_of(value));
  return words;
}

namespace impl {

std::vector<Dimension> dimensions_of(const hone::Space& given) {
  std::vector<Dimension> dimensions;
  dimensions.reserve(given.knobs.size());
  for (const hone::Knob& knob : given.knobs) dimensions.push_back({knob.name, knob.values});
  return dimensions;
}

std::vector<Condition> conditions_of(const hone::Space& given) {
  const auto shared = std::make_shared<const std::vector<Dimension>>(dimensions_of(given));
  const std::vector<Dimension>& dimensions = *shared;
  std::vector<Condition> conditions;
  for (const Constraint& constraint : given.constraints) {
    const std::string name = fmt::format("constraints[{}]", conditions.size());
    if (!constraint.holds) invalid("{} has no function", name);
    std::vector<size_t> uses(constraint.knobs.empty() ? dimensions.size() : 0);
    std::iota(uses.begin(), uses.end(), 0);
    for (const std::string& knob : constraint.knobs) {
      uses.push_back(std::ranges::find(dimensions, knob, &Dimension::name) - dimensions.begin());
      if (uses.back() == dimensions.size()) invalid("{} names '{}', which is no knob", name, printable(knob));
    }
    const auto shown = [shared, uses](const Point& point) {
      Configuration set;
      for (const size_t i : uses) {
        if (point[i] != kUnset) set.values[(*shared)[i].name] = (*shared)[i].values[point[i]];
      }
      return set;
    };
    conditions.push_back({name, uses, [shown, constraint](const Point& at) { return constraint.holds(shown(at)); }});
    if (constraint.may_hold)
      conditions.back().foresee = [shown, constraint](const Point& at) {
        return Outlook{!constraint.may_hold(shown(at))};
      };
  }
  return conditions;
}

Configuration configuration_at(const Space& space, const Point& point) {
  Configuration configuration;
  for (size_t i = 0; i < point.size(); ++i) configuration.values[space.dimensions()[i].name] = space.value(point, i);
  return configuration;
}

std::string encoded(const Configuration& configuration) {
  Fields fields;
  for (const auto& [knob, value] : configuration.values)
    fields.insert(fields.end(), {knob, std::string(kTypeNames.at(value.index())), text_of(value)});
  return packed(fields);
}

Configuration decoded(std::string_view text) {
  const Fields fields = unpacked(text).value();
  Configuration configuration;
  for (size_t i = 0; i + 2 < fields.size(); i += 3) {
    const std::string &type = fields[i + 1], &body = fields[i + 2];
    Value& value = configuration.values[fields[i]] = body;
    if (type == "flag") value = body == "1";
    if (type == "integer") value = to_integer(body).value();
    if (type == "real") value = to_real(body).value_or(std::strtod(body.c_str(), nullptr));  // Or it is not finite.
  }
  return configuration;
}

}  // namespace impl
}  // namespace hone
