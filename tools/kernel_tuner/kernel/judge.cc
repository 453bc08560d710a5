#include "tools/kernel_tuner/kernel/judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

namespace hone::impl {
namespace {

size_t parts_in(const Argument& argument) { return argument.count * argument.type.parts; }

bool is_unwritten(const Argument& argument, const std::byte* data, size_t part) {
  const std::span bytes(data + part * argument.type.part_bytes, argument.type.part_bytes);
  return argument.access == Argument::write_only &&
         std::ranges::all_of(bytes, [&](std::byte each) { return each == poison_of(argument.type); });
}

std::string text_at(const Argument& argument, const std::byte* data, size_t part) {
  if (is_unwritten(argument, data, part)) return "unwritten";
  const long double value = argument.type.load(data, part);
  if (argument.type.kind != ElementType::real) return fmt::format("{:.0f}", value);
  return argument.type.part_bytes == sizeof(double) ? fmt::format("{}", double(value))
                                                    : fmt::format("{}", float(value));
}

// It leaves room for sums of some thousand terms in another order.
double usual_threshold(const ElementType& type) {
  if (type.part_name == "bfloat16") return 4e-2;
  return type.kind != ElementType::real ? 0 : type.part_bytes == 2 ? 1e-2 : type.part_bytes == 4 ? 1e-4 : 1e-11;
}

// An element that is small by cancellation still has the error of a typical one. The lower quartile of a sample tells
// that, as a mask's huge numbers would swamp a mean.
template <class Load>
double typical_magnitude(const std::byte* data, size_t parts, Load load) {
  constexpr size_t kSample = 1 << 14;
  const size_t step = parts / kSample | 1U;
  std::vector<double> magnitudes;
  for (size_t i = 0, seen = 0; i < parts; ++i) {
    const double magnitude = std::abs(load(data, i));
    if (magnitude > 0 && std::isfinite(magnitude) && seen++ % step == 0) magnitudes.push_back(magnitude);
  }
  if (magnitudes.empty()) return 0;
  const auto quartile = magnitudes.begin() + (std::ssize(magnitudes) - 1) / 4;
  std::ranges::nth_element(magnitudes, quartile);
  return 2 * *quartile;
}

// `load` gives a part in a type that holds it exactly.
template <class Load>
Verdict compare(const Argument& argument, const std::byte* got, const std::byte* wanted, Tolerance tolerance,
                Load load) {
  using Number = decltype(load(got, 0));
  const size_t parts = parts_in(argument);
  Number relative = 0, absolute = 0;
  if (tolerance.method == Tolerance::usual) {
    relative = usual_threshold(argument.type);
    if (relative > 0) absolute = relative * typical_magnitude(wanted, parts, load);
  } else {
    (tolerance.method == Tolerance::each_relative ? relative : absolute) = tolerance.threshold;
  }
  Number total = 0, error_squares = 0, squares = 0;
  size_t faults = 0, first = 0;
  for (size_t i = 0; i < parts; ++i) {
    const Number have = load(got, i), want = load(wanted, i);
    bool right = have == want || (std::isnan(have) && std::isnan(want));
    if (std::isfinite(have) && std::isfinite(want)) {
      const Number difference = std::abs(have - want);
      right = difference <= absolute + relative * std::abs(want);
      total += difference;
      error_squares += difference * difference;
      squares += want * want;
    }
    if (!right && faults++ == 0) first = i;
  }
  Verdict verdict{"", squares > 0 ? double(std::sqrt(error_squares / squares)) : 0};
  if (faults > 0) {
    verdict.fault = fmt::format("{}[{}] is {}, and should be {}; {} of {} values are wrong", argument.name, first,
                                text_at(argument, got, first), text_at(argument, wanted, first), faults, parts);
  } else if (tolerance.method == Tolerance::total && total > tolerance.threshold) {
    verdict.fault = fmt::format("the errors in {} add up to {:.3g}, which is more than {}", argument.name,
                                double(total), tolerance.threshold);
  }
  return verdict;
}

}  // namespace

Verdict judge(const Argument& argument, const std::byte* got, const std::byte* wanted, Tolerance tolerance) {
  if (std::memcmp(got, wanted, argument.bytes()) == 0) return {};
  const ElementType& type = argument.type;
  if (type.part_name != "float")
    return compare(argument, got, wanted, tolerance,
                   [&](const std::byte* data, size_t i) { return type.load(data, i); });
  // The largest outputs are floats, and this is many times faster.
  return compare(argument, got, wanted, tolerance, [](const std::byte* data, size_t i) {
    float value = 0;
    std::memcpy(&value, data + i * sizeof value, sizeof value);
    return double{value};
  });
}

bool holds_a_result(const Argument& argument, const std::byte* data) {
  for (size_t i = 0; i < parts_in(argument); ++i) {
    if (!is_unwritten(argument, data, i) && !std::isnan(argument.type.load(data, i))) return true;
  }
  return false;
}

}  // namespace hone::impl
