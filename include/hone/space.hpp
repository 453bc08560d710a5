// The choices of a user's own kernel. docs/measurer.md describes them.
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
  // Those that `holds` is shown; all, if empty. Naming few lets a huge space be counted, however little of it is left.
  std::vector<std::string> knobs;
  std::function<bool(const Configuration&)> holds;
  // It is shown only some of those knobs. If it returns false, no values of the others are tried with them.
  std::function<bool(const Configuration&)> may_hold = {};
};

// Every combination of the knobs' values for which all constraints hold.
struct Space {
  std::vector<Knob> knobs;
  std::vector<Constraint> constraints = {};
};

}  // namespace hone
