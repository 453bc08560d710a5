#include "engine/knobs.h"

#include <algorithm>
#include <cmath>

#include "base/fail.h"

namespace hone::impl {
namespace {

std::string word_of(const Knob& knob, int64_t value) {
  if (knob.labels.empty()) return fmt::format("{}={}", knob.name, value);
  return fmt::format("{}={}", knob.name, knob.labels[value]);
}

bool goes_unsaid(const Knob& knob) {
  return knob.shown == Knob::unless_first || (knob.shown == Knob::if_it_varies && knob.values.size() == 1);
}

// Removes the word that names the knob, and returns its value as text.
std::optional<std::string> take_value(std::vector<std::string>& words, const Knob& knob) {
  const auto named = std::ranges::find_if(
      words, [&](const std::string& word) { return word.starts_with(knob.name) && word[knob.name.size()] == '='; });
  if (named == words.end()) return std::nullopt;
  std::string value = named->substr(knob.name.size() + 1);
  words.erase(named);
  return value;
}

std::vector<std::string> knob_words(std::string_view tag) {
  const size_t colon = tag.find(':');
  return colon == std::string_view::npos ? std::vector<std::string>{} : split(tag.substr(colon + 1), ',');
}

// Nothing unless the knob takes it.
std::optional<int64_t> value_named(const Knob& knob, const std::string& text) {
  std::optional<int64_t> value = to_integer(text);
  if (!knob.labels.empty()) value = std::ranges::find(knob.labels, text) - knob.labels.begin();
  const bool taken = value && (std::ranges::count(knob.values, *value) > 0 ||
                               (*value >= knob.accepted.begin && *value < knob.accepted.end));
  return taken ? value : std::nullopt;
}

// By ratio, as most knobs are sizes.
std::vector<int64_t>::const_iterator nearest_value(const Knob& knob, int64_t wanted) {
  return std::ranges::min_element(knob.values, {}, [&](int64_t value) {
    return std::abs(std::log1p(double(value)) - std::log1p(std::max(0.0, double(wanted))));
  });
}

}  // namespace

KnobSpace::KnobSpace(std::vector<Knob> knobs) : knobs_(std::move(knobs)) {
  if (knobs_.size() > kMostKnobs) fail(Status::internal_error, "an engine has more than {} knobs", kMostKnobs);
  for (Knob& knob : knobs_) {
    std::vector<int64_t> distinct;
    for (const int64_t value : knob.values) {
      if (std::ranges::find(distinct, value) == distinct.end()) distinct.push_back(value);
    }
    knob.values = std::move(distinct);
  }
}

Config KnobSpace::at(double position) const {
  Config config{};
  for (size_t i = 0; i < knobs_.size(); ++i) {
    const std::span<const int64_t> values = knobs_[i].listed();
    config[i] = values[size_t(position * double(values.size() - 1))];
  }
  return config;
}

KnobSpace KnobSpace::with_format_of(const Config& config) const {
  KnobSpace pinned = *this;
  for (size_t i = 0; i < knobs_.size(); ++i) {
    if (!knobs_[i].decides_format) continue;
    pinned.knobs_[i].values = {config[i]};
    pinned.knobs_[i].accepted = {};
  }
  return pinned;
}

std::vector<Config> KnobSpace::neighbours(const Config& config) const {
  std::vector<Config> found;
  for (size_t i = 0; i < knobs_.size(); ++i) {
    if (knobs_[i].refines) continue;
    const std::vector<int64_t>& values = knobs_[i].values;
    const auto here = nearest_value(knobs_[i], config[i]) - values.begin();
    for (int64_t j = 0; j < std::ssize(values); ++j) {
      // Labelled values have no order, so each is a neighbour of every other.
      if (values[j] == config[i] || (knobs_[i].labels.empty() && std::abs(j - here) > 1)) continue;
      found.push_back(config);
      found.back()[i] = values[j];
    }
  }
  return found;
}

std::string KnobSpace::tag(std::string_view engine, const Config& config) const {
  std::string text(engine);
  char separator = ':';
  for (size_t i = 0; i < knobs_.size(); ++i) {
    if (!goes_unsaid(knobs_[i]) || config[i] != knobs_[i].values[0])
      text += std::exchange(separator, ',') + word_of(knobs_[i], config[i]);
  }
  return text;
}

std::string KnobSpace::full_tag(std::string_view engine, const Config& config) const {
  std::string text(engine);
  for (size_t i = 0; i < knobs_.size(); ++i) text += (i == 0 ? ':' : ',') + word_of(knobs_[i], config[i]);
  return text;
}

std::optional<Config> KnobSpace::parse(std::string_view tag) const {
  std::vector<std::string> words = knob_words(tag);
  Config config{};
  for (size_t i = 0; i < knobs_.size(); ++i) {
    const Knob& knob = knobs_[i];
    const std::optional<std::string> text = take_value(words, knob);
    if (!text && !goes_unsaid(knob)) return std::nullopt;
    const std::optional<int64_t> value = text ? value_named(knob, *text) : knob.values[0];
    if (!value) return std::nullopt;
    config[i] = *value;
  }
  if (!words.empty()) return std::nullopt;
  return config;
}

Config KnobSpace::nearest(std::string_view tag) const {
  Config config = at(0);
  std::vector<std::string> words = knob_words(tag);
  for (size_t i = 0; i < knobs_.size(); ++i) {
    const Knob& knob = knobs_[i];
    const std::optional<std::string> text = take_value(words, knob);
    if (!text) continue;
    if (const std::optional<int64_t> value = value_named(knob, *text)) {
      config[i] = *value;
    } else if (const std::optional<int64_t> number = to_integer(*text); number && knob.labels.empty()) {
      config[i] = *nearest_value(knob, *number);
    }
  }
  return config;
}

}  // namespace hone::impl
