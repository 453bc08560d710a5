// The knobs of your own kernel, and the constraints on their combinations. measure.hpp, search.hpp and engine.hpp take
// them.
//
// A space may be far too large to list. If its constraints leave nothing, the error names the one that emptied it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <variant>
#include <vector>

#include "hone/error.hpp"

namespace hone {

using Value = std::variant<bool, int64_t, double, std::string>;

// One candidate: a value for each knob.
struct HONE_EXPORT Configuration {
  std::map<std::string, Value> values;

  // Each throws Status::invalid if there is no such knob, or its value is of another type. An integer is a real too.
  bool flag(const std::string& knob) const;
  int64_t integer(const std::string& knob) const;
  double real(const std::string& knob) const;
  const std::string& text(const std::string& knob) const;

  // "tile=8,unroll=2".
  std::string describe() const;
  bool operator==(const Configuration&) const = default;
};

struct Knob {
  std::string name;
  std::vector<Value> values;
};

struct Constraint {
  // The knobs that `holds` is given, or all knobs if this is empty. If each constraint names only a few, hone can count
  // and sample a huge space, however little of it the constraints leave.
  std::vector<std::string> knobs;
  std::function<bool(const Configuration&)> holds;
  // An optional early test, which is given only some of those knobs. If it returns false, no values of the other knobs
  // are tried with them.
  std::function<bool(const Configuration&)> may_hold = {};
};

// Every combination of the knobs' values for which all constraints hold.
struct Space {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints = {};
};

}  // namespace hone
