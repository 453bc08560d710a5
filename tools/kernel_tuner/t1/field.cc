#include "tools/kernel_tuner/t1/field.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "base/fail.h"
#include "base/lines.h"

namespace hone::impl {
namespace {

using nlohmann::json;

// Follows the parser, to refuse what it would let through.
class Watcher {
 public:
  bool operator()(int /*depth*/, json::parse_event_t event, const json& parsed) {
    constexpr size_t kDeepest = 64;
    using Event = json::parse_event_t;
    if (event == Event::object_start || event == Event::array_start) {
      if (open_.size() == kDeepest) invalid("the JSON is nested more than {} deep", kDeepest);
      open_.push_back({.is_array = event == Event::array_start});
    } else if (event == Event::key) {
      open_.back().key = parsed.get<std::string>();
      if (!open_.back().keys.insert(open_.back().key).second) invalid("{}: this key is there twice", path());
    } else {
      if (event != Event::value) open_.pop_back();
      if (!open_.empty()) ++open_.back().index;
    }
    return true;
  }

 private:
  struct Level {
    bool is_array;
    size_t index = 0;
    std::string key = {};
    std::set<std::string> keys = {};
  };

  std::string path() const {
    std::string text;
    for (const Level& level : open_)
      text += level.is_array ? fmt::format("[{}]", level.index) : (text.empty() ? "" : ".") + printable(level.key);
    return text;
  }

  std::vector<Level> open_;
};

// Short words are all near each other.
bool is_slip_for(std::string_view key, std::string_view meant) {
  const std::string lower = lower_case(meant);
  const std::string_view name = lower;
  return lower_case(key) == lower || (key.size() > 5 && suggestion(key, {&name, 1}).starts_with("did you mean"));
}

}  // namespace

void refuse_json(const std::exception& error) {
  const std::string_view message = error.what();
  invalid("this is not JSON: {}", printable(message.substr(message.find("] ") + 2), 300));
}

Field Field::parse(const std::string& text) {
  try {
    const std::string plain = plain_text(text);
    if (trimmed(plain).empty()) invalid("the file is empty");
    return {std::make_shared<const json>(json::parse(plain, Watcher(), true, true)), ""};
  } catch (const json::exception& error) {
    refuse_json(error);
  }
}

Field Field::of(json value, std::string path) {
  return {std::make_shared<const json>(std::move(value)), std::move(path)};
}

void Field::refuse(std::string_view cause) const { invalid("{}: {}", path_.empty() ? "the document" : path_, cause); }

void Field::require(bool holds, std::string_view expected) const {
  if (holds) return;
  const std::string found = is_object() ? "an object" : is_array() ? "a list" : printable(canonical_text());
  refuse(fmt::format("expected {}, not {}", expected, found));
}

std::string Field::path_of(std::string_view key) const { return path_ + (path_.empty() ? "" : ".") + printable(key); }

void Field::expect_keys(std::initializer_list<std::string_view> known) const {
  for (const std::string& key : keys()) {
    if (std::ranges::find(known, key) != known.end()) continue;
    for (const std::string_view meant : known) {
      if (!value_->contains(meant) && is_slip_for(key, meant))
        invalid("{}: there is no such key; did you mean '{}'?", path_of(key), meant);
    }
  }
}

std::optional<Field> Field::find(std::string_view key) const {
  require(is_object(), "an object");
  const auto found = value_->find(key);
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return Field({value_, &*found}, path_of(key));
}

Field Field::at(std::string_view key) const {
  const std::optional<Field> found = find(key);
  if (!found) invalid("{}: this is missing", path_of(key));
  return *found;
}

std::vector<std::string> Field::keys() const {
  require(is_object(), "an object");
  std::vector<std::string> all;
  for (const auto& each : value_->items()) all.push_back(each.key());
  return all;
}

std::vector<Field> Field::items() const {
  require(is_array(), "a list");
  std::vector<Field> all;
  for (const json& each : *value_) all.push_back({{value_, &each}, fmt::format("{}[{}]", path_, all.size())});
  return all;
}

std::vector<Field> Field::items_of(std::string_view key) const {
  const std::optional<Field> list = find(key);
  return list ? list->items() : std::vector<Field>();
}

bool Field::is_object() const { return value_->is_object(); }
bool Field::is_array() const { return value_->is_array(); }
bool Field::is_string() const { return value_->is_string(); }

std::string Field::string() const {
  require(is_string(), "a string");
  auto text = value_->get<std::string>();
  if (text.find('\0') != std::string::npos) refuse("this holds a null character");
  return text;
}

long double Field::number() const {
  if (value_->is_boolean()) return value_->get<bool>() ? 1 : 0;
  require(value_->is_number(), "a number");
  return value_->get<long double>();
}

int64_t Field::whole(int64_t least) const {
  const long double value = value_->is_number() ? number() : NAN;
  require(value == std::trunc(value) && value >= least && value <= INT64_MAX,
          least == INT64_MIN ? "a whole number of 64 bits" : fmt::format("a whole number, {} or more", least));
  return int64_t(value);
}

size_t Field::choice(Names names) const {
  const auto found = std::ranges::find(names, lower_case(string()), lower_case);
  require(found != names.end(), fmt::format("one of {}", fmt::join(names, ", ")));
  return found - names.begin();
}

Object Field::literal() const {
  if (is_string()) return Object(string());
  if (value_->is_boolean()) return Object(value_->get<bool>());
  return value_->is_number_integer() ? Object(whole(INT64_MIN)) : Object(double(number()));
}

Expression Field::expression(const Scope& scope) const {
  require(value_->is_primitive() && !value_->is_null(), "a number, or an expression in a string");
  return {is_string() ? string() : canonical_text(), scope, path_};
}

std::string Field::canonical_text() const { return value_->dump(); }

}  // namespace hone::impl
