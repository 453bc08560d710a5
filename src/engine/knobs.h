// An engine's choices as data, and the tags that name them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/integers.h"
#include "base/words.h"

namespace hone::impl {

struct Knob {
  std::string_view name;
  std::vector<int64_t> values;  // Those that a search tries, in an order in which neighbours behave alike.
  Names labels = {};            // If there are any, a tag shows labels[value] in place of the value.
  // When a tag shows it. A knob that is added to an engine later is left out at its first value, so that the tags
  // which were stored before keep their meaning.
  enum Shown { if_it_varies, unless_first, always } shown = if_it_varies;
  // Further values that work. A candidate may bring one along from another size of the problem, or from the store.
  Range accepted = {};
  bool decides_format = false;  // Whether the layout of packed constants depends on it.
  // Whether the cost model cannot price it, so that it adds nothing to the list of candidates. A tuning tries each such
  // knob on its fastest candidate, and then all that helped together.
  bool refines = false;

  std::span<const int64_t> listed() const { return std::span(values).first(refines ? 1 : values.size()); }
};

// A knob that refines, whose first value is the default and is left out of tags.
inline Knob refinement(std::string_view name, std::vector<int64_t> values, Names labels = {}) {
  return {.name = name, .values = std::move(values), .labels = labels, .shown = Knob::unless_first, .refines = true};
}

constexpr size_t kMostKnobs = 16;
// A value for each knob, in the order of the space.
using Config = std::array<int64_t, kMostKnobs>;

class KnobSpace {
 public:
  KnobSpace() = default;
  // Repeated values are dropped, so that an engine may clamp its usual ones to the problem.
  explicit KnobSpace(std::vector<Knob> knobs);

  const std::vector<Knob>& knobs() const { return knobs_; }

  // The first configuration for which `test` is true. The last knob varies fastest.
  template <class Test>
  std::optional<Config> find_if(const Test& test) const {
    Config config{};
    return walk(0, config, test) ? std::optional(config) : std::nullopt;
  }

  template <class Visit>
  void for_each(const Visit& visit) const {
    find_if([&](const Config& config) { return visit(config), false; });
  }

  // Calls visit(changed, knob) for every other value of each knob from `first_knob` on, unless it refines.
  template <class Visit>
  void for_each_change(const Config& config, size_t first_knob, const Visit& visit) const {
    for (size_t knob = first_knob; knob < knobs_.size(); ++knob) {
      if (knobs_[knob].refines) continue;
      Config changed = config;
      for (const int64_t value : knobs_[knob].values) {
        changed[knob] = value;
        if (value != config[knob]) visit(std::as_const(changed), knob);
      }
    }
  }

  // Each knob at this position in its values, from 0 for the first to 1 for the last.
  Config at(double position) const;
  // The same space, in which the knobs that decide the format have only the values of `config`.
  KnobSpace with_format_of(const Config& config) const;

  // The configurations that differ from `config` by one step of one knob.
  std::vector<Config> neighbours(const Config& config) const;

  // "engine:knob=value,knob=value".
  std::string tag(std::string_view engine, const Config& config) const;
  // The same with every knob named, so that it means the same for another size of the problem.
  std::string full_tag(std::string_view engine, const Config& config) const;
  // The inverse of tag(); nothing if the tag does not name a point of this space.
  std::optional<Config> parse(std::string_view tag) const;
  // For a tag from another size, device or release: each knob at the value that is nearest to the tag's.
  Config nearest(std::string_view tag) const;

 private:
  template <class Test>
  // NOLINTNEXTLINE(misc-no-recursion): at most kMostKnobs deep.
  bool walk(size_t knob, Config& config, const Test& test) const {
    if (knob == knobs_.size()) return test(std::as_const(config));
    for (const int64_t value : knobs_[knob].listed()) {
      config[knob] = value;
      if (walk(knob + 1, config, test)) return true;
    }
    return false;
  }

  std::vector<Knob> knobs_;
};

inline std::string_view engine_of(std::string_view tag) { return tag.substr(0, tag.find(':')); }

}  // namespace hone::impl
