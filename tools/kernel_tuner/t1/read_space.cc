// ConfigurationSpace, and the configurations that a document names.
#include <algorithm>

#include "base/fail.h"
#include "tools/kernel_tuner/expression/tokens.h"
#include "tools/kernel_tuner/t1/sections.h"

namespace hone::impl::t1 {
namespace {

enum class KnobType { whole, natural, real, truth, text };

Value value_of(const Object& object, KnobType type) {
  if (type == KnobType::real) return double(object.number());
  if (type == KnobType::text) {
    // It becomes the rest of a #define's line.
    std::string text = object.is_number() ? object.text() : object.string();
    if (printable(text, SIZE_MAX) != text) invalid("{} cannot be a macro's body", object.text());
    return text;
  }
  const int64_t whole = object.whole();
  if (type == KnobType::natural && whole < 0) invalid("{} is negative, and the type is uint", whole);
  if (type == KnobType::truth && whole != 0 && whole != 1) invalid("expected True or False, not {}", whole);
  return type == KnobType::truth ? Value(whole != 0) : Value(whole);
}

Object::List objects_in(const Field& values) {
  Object::List objects;
  if (values.is_array()) {
    for (const Field& item : values.items()) objects.push_back(item.literal());
    return objects;
  }
  const Object list = values.expression({}).evaluate({});
  return at_place(values.path(), [&] { return list.list(); });
}

Dimension read_knob(const Field& entry) {
  constexpr size_t kMostValues = 100'000;
  entry.expect_keys({"Name", "Type", "Values", "Default"});
  const Field name = entry.at("Name"), values = entry.at("Values");
  Dimension knob{name.string(), {}};
  if (!is_identifier(knob.name)) name.refuse(fmt::format("'{}' cannot be a macro's name", printable(knob.name)));
  const auto type = entry.at("Type").choice<KnobType>({"int", "uint", "float", "bool", "string"});
  const Object::List objects = objects_in(values);
  if (objects.empty()) values.refuse(fmt::format("the space is empty: {} has no values", knob.name));
  if (objects.size() > kMostValues) values.refuse(fmt::format("a knob may have at most {} values", kMostValues));
  std::set<std::string> seen;
  for (const Object& object : objects) {
    knob.values.push_back(at_place(values.path(), [&] { return value_of(object, type); }));
    if (!seen.insert(text_of(knob.values.back())).second) values.refuse(object.text() + " is there twice");
  }
  return knob;
}

std::vector<std::string_view> names_of(std::span<const Dimension> knobs) {
  std::vector<std::string_view> names(knobs.size());
  std::ranges::transform(knobs, names.begin(), [](const Dimension& knob) { return std::string_view(knob.name); });
  return names;
}

size_t knob_named(std::span<const Dimension> knobs, std::string_view name) {
  const auto found = std::ranges::find(knobs, name, &Dimension::name);
  if (found == knobs.end()) invalid("there is no knob '{}'; {}", printable(name), suggestion(name, names_of(knobs)));
  return found - knobs.begin();
}

struct Rules {
  std::vector<Dimension> knobs;
  std::vector<Expression> conditions;

  // A space tests its conditions in any order, but `b != 0` must still guard a later `a % b == 0`.
  bool holds(size_t index, const Point& point) const {
    const Expression& own = conditions[index];
    try {
      return own.evaluate(point).truth();
    } catch (const Error& error) {
      for (const Expression& earlier : std::span(conditions).first(index)) {
        if (std::ranges::includes(own.uses(), earlier.uses()) && !earlier.evaluate(point).truth()) return false;
      }
      std::string where;
      for (const size_t knob : own.uses())
        where += fmt::format(" {}={}", knobs[knob].name, printable(text_of(knobs[knob].values[point[knob]])));
      invalid("{}, in '{}'{}{}", error.what(), printable(own.text()), where.empty() ? "" : " with", where);
    }
  }
};

std::shared_ptr<const Rules> read_rules(const Field& section) {
  section.expect_keys({"TuningParameters", "Conditions"});
  auto rules = std::make_shared<Rules>();
  for (const Field& entry : section.at("TuningParameters").items()) {
    const Dimension knob = read_knob(entry);
    if (std::ranges::count(rules->knobs, knob.name, &Dimension::name) > 0)
      entry.at("Name").refuse(fmt::format("two knobs are named '{}'", knob.name));
    rules->knobs.push_back(knob);
  }
  if (rules->knobs.empty()) section.at("TuningParameters").refuse("there are no knobs to tune");
  for (const Field& entry : section.items_of("Conditions")) {
    entry.expect_keys({"Expression", "Parameters"});
    rules->conditions.push_back(entry.at("Expression").expression({rules->knobs}));
    // Real files list too few, so only the expression counts.
    for (const Field& listed : entry.items_of("Parameters"))
      at_place(listed.path(), [&, name = listed.string()] { knob_named(rules->knobs, name); });
  }
  return rules;
}

std::optional<uint32_t> place_of(const Dimension& knob, const Object& wanted) {
  for (uint32_t i = 0; i < knob.values.size(); ++i) {
    const Value& value = knob.values[i];
    if (Object::of(value) == wanted || (wanted.is_string() && wanted.string() == text_of(value))) return i;
  }
  return std::nullopt;
}

void set(const Space& space, Point& point, std::string_view name, const Object& value) {
  const size_t knob = knob_named(space.dimensions(), name);
  const std::optional<uint32_t> place = place_of(space.dimensions()[knob], value);
  if (!place) invalid("{} is not among the values of {}", value.text(), name);
  point[knob] = *place;
}

Point admitted(const Field& section, const Space& space, const Point& point) {
  const auto rules = read_rules(section);
  for (const Expression& condition : rules->conditions) {
    if (!condition.evaluate(point).truth())
      invalid("{} breaks the condition '{}'", space.tag(point), printable(condition.text(), 400));
  }
  return point;
}

}  // namespace

Space read_space(const Field& section) {
  const auto rules = read_rules(section);
  std::vector<Condition> conditions;
  for (size_t i = 0; i < rules->conditions.size(); ++i) {
    const Expression& each = rules->conditions[i];
    conditions.push_back({each.text(),
                          {each.uses().begin(), each.uses().end()},
                          [rules, i](const Point& point) { return rules->holds(i, point); },
                          [rules, i](const Point& point) { return rules->conditions[i].foresee(point); }});
  }
  try {
    return {rules->knobs, std::move(conditions)};
  } catch (const Error& error) {
    // The space quotes the condition that emptied it, and knows no paths.
    const std::string_view message = error.what();
    for (const Expression& each : rules->conditions) {
      if (message.starts_with("the space") &&
          message.find('\'' + printable(each.text(), 400) + '\'') != std::string::npos)
        invalid("{}: {}", each.place(), message);
    }
    throw;
  }
}

Point default_point(const Field& section, const Space& space) {
  Point point;
  for (const Field& entry : section.items_of("TuningParameters")) {
    const std::optional<Field> given = entry.find("Default");
    point.push_back(given ? place_of(space.dimensions()[point.size()], given->literal()).value_or(0) : 0);
  }
  return point;
}

Point read_baseline(const Field& section, const Space& space, const Field& changes) {
  if (changes.is_string())
    return at_place(changes.path(), [&] { return read_baseline(section, space, changes.string()); });
  Point point = default_point(section, space);
  for (const std::string& name : changes.keys()) {
    const Field given = changes.at(name);
    at_place(given.path(), [&, value = given.literal()] { set(space, point, name, value); });
  }
  return at_place(changes.path(), [&] { return admitted(section, space, point); });
}

Point read_baseline(const Field& section, const Space& space, const std::string& changes) {
  if (const std::optional<Point> tagged = space.find(changes)) return *tagged;
  Point point = default_point(section, space);
  for (const std::string& each : changes == "default" ? std::vector<std::string>() : split(changes, ',')) {
    const Word word = to_word(trimmed(each));
    set(space, point, word.key, Object(word.value));
  }
  return admitted(section, space, point);
}

}  // namespace hone::impl::t1
