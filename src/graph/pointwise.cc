#include "graph/pointwise.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/fail.h"
#include "graph/pointwise_table.h"

namespace hone::impl {
namespace {

struct PointwiseDefaults {
  template <class... Numbers>
  constexpr explicit PointwiseDefaults(Numbers... numbers) : values{double(numbers)...}, count(sizeof...(numbers)) {}

  std::array<double, 2> values;
  size_t count;
};

struct PointwiseRow {
  Activation function;
  PointwiseDefaults defaults;
  std::string_view requirement;
  bool (*accepts)(double a, double b);
  PointwiseProfile (*profile)(double a, double b);
};

PointwiseProfile clamps(double low, double high) { return {true, low, high, 1}; }
PointwiseProfile varies(double low, double high, double slope = 1) {
  return {false, low, high, std::max(1.0, std::abs(slope))};
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define HONE_ROW(name, defaults, requirement, profile, formula)                                  \
  PointwiseRow{Activation::name, PointwiseDefaults defaults, #requirement,                       \
               []([[maybe_unused]] double a, [[maybe_unused]] double b) { return requirement; }, \
               []([[maybe_unused]] double a, [[maybe_unused]] double b) { return profile; }},
constexpr std::array kPointwiseRows{HONE_POINTWISE_TABLE(HONE_ROW)};
#undef HONE_ROW
// NOLINTEND(bugprone-macro-parentheses)

#define HONE_NAME(name, ...) #name,
constexpr auto kPointwiseNames = std::to_array<std::string_view>({HONE_POINTWISE_TABLE(HONE_NAME)});
#undef HONE_NAME

static_assert(std::ranges::is_sorted(kPointwiseRows, {}, &PointwiseRow::function),
              "the rows must be in the order of hone::Activation");

const PointwiseRow& row_of(Activation function) { return kPointwiseRows.at(static_cast<size_t>(function)); }

// What to write in place of parameters that were refused.
std::string pointwise_usage(Activation function) {
  const PointwiseRow& row = row_of(function);
  const std::string name = Pointwise(function).text();
  if (row.defaults.count == 0) return name + " takes no parameters";
  return fmt::format("expected {0}, or {0}:{1}{2}", name,
                     row.defaults.count == 1 ? "a with a number" : "a:b with numbers",
                     row.requirement == "true" ? "" : fmt::format(" such that {}", row.requirement));
}

std::string chain_text(const PointwiseChain& chain, std::string (Pointwise::*text_of)() const) {
  std::string text = (chain.first().*text_of)();
  for (size_t i = 1; i < chain.functions().size(); ++i) text += ',' + (chain.functions()[i].*text_of)();
  return text;
}

namespace reference_vocabulary {

using std::exp, std::tanh;
double select(bool condition, double p, double q) { return condition ? p : q; }
double zero_if(bool condition, double p) { return condition ? 0 : p; }
double clamp(double p, double low, double high) { return p < low ? low : p > high ? high : p; }
double gelu(double p) { return p == -HUGE_VAL ? 0 : p * (std::erfc(-p / std::numbers::sqrt2) / 2); }

// An Activation without a row is an error in every build.
#pragma GCC diagnostic push
#pragma GCC diagnostic error "-Wswitch"
double formula(Activation function, double x, double a, double b) { HONE_RETURN_FORMULA(function); }
#pragma GCC diagnostic pop

}  // namespace reference_vocabulary
}  // namespace

Names pointwise_names() { return kPointwiseNames; }

Pointwise::Pointwise(Activation function) : function_(function), parameters_(row_of(function).defaults.values) {}

std::optional<Pointwise> Pointwise::with(Activation function, std::span<const double> parameters) {
  const PointwiseRow& row = row_of(function);
  if (parameters.size() != row.defaults.count) return std::nullopt;
  Pointwise result(function);
  for (size_t i = 0; i < parameters.size(); ++i) {
    // Only the bound of a clamp may be infinite.
    if (std::isnan(parameters[i]) || (std::isinf(parameters[i]) && !result.profile().is_clamp)) return std::nullopt;
    result.parameters_[i] = parameters[i] + 0.0;  // Adding zero turns -0 into 0.
  }
  return row.accepts(result.a(), result.b()) ? std::optional(result) : std::nullopt;
}

std::optional<Pointwise> Pointwise::clamp_to(double low, double high) {
  if (low <= -FLT_MAX) low = -HUGE_VAL;
  if (high >= FLT_MAX) high = HUGE_VAL;
  if (low == 0 && high == HUGE_VAL) return Activation::relu;
  if (low == 0 && high == 6) return Activation::relu6;
  return with(Activation::clip, std::array{low, high});
}

Pointwise Pointwise::parse(const Word& word) {
  const size_t colon = word.value.find(':');
  const auto function = static_cast<Activation>(Word{word.key, word.value.substr(0, colon)}.choice(kPointwiseNames));
  if (colon == std::string::npos) return function;
  std::vector<double> parameters;
  for (const std::string& text : split(std::string_view(word.value).substr(colon + 1), ':'))
    parameters.push_back(text == "inf" ? HUGE_VAL : text == "-inf" ? -HUGE_VAL : to_real(text).value_or(NAN));
  const std::optional<Pointwise> result = with(function, parameters);
  if (!result) word.refuse(pointwise_usage(function));
  return *result;
}

std::span<const double> Pointwise::parameters() const {
  return std::span(parameters_).first(row_of(function_).defaults.count);
}

PointwiseProfile Pointwise::profile() const { return row_of(function_).profile(a(), b()); }

std::string Pointwise::text() const {
  const std::string_view name = kPointwiseNames.at(static_cast<size_t>(function_));
  if (*this == Pointwise(function_)) return std::string(name);
  return fmt::format("{}:{}", name, fmt::join(parameters(), ":"));
}

std::string Pointwise::classed_text() const {
  std::string classed(kPointwiseNames.at(static_cast<size_t>(function_)));
  for (const double each : parameters()) classed += each == 0 ? ":0" : each == 1 ? ":1" : ":other";
  return classed;
}

double Pointwise::reference(double x) const { return reference_vocabulary::formula(function_, x, a(), b()); }

PointwiseChain PointwiseChain::parse(const Word& word) {
  if (word.value.find(',') == std::string::npos) return Pointwise::parse(word);
  PointwiseChain chain;
  for (const std::string& text : split(word.value, ',')) {
    if (text.empty()) word.refuse("expected a function on both sides of each comma");
    if (!chain.append(Pointwise::parse({word.key, text})))
      word.refuse(fmt::format("expected at most {} functions", kLongest));
  }
  return chain;
}

bool PointwiseChain::append(const Pointwise& function) {
  if (function == Activation::none) return true;
  if (size_ == kLongest) return false;
  functions_[size_++] = function;
  return true;
}

PointwiseProfile PointwiseChain::profile() const {
  PointwiseProfile all = first().profile();
  for (size_t i = 1; i < size_; ++i) {
    const PointwiseProfile next = functions_[i].profile();
    all.is_clamp = all.is_clamp && next.is_clamp;
    all.gain *= next.gain;
    // This is exact for clamps. Other functions stay near enough to their argument for it to guide the test data.
    const double low = std::clamp(all.low, next.low, next.high), high = std::clamp(all.high, next.low, next.high);
    if (all.is_clamp || low < high) all.low = low, all.high = high;
  }
  return all;
}

std::string PointwiseChain::text() const { return chain_text(*this, &Pointwise::text); }

std::string PointwiseChain::classed_text() const { return chain_text(*this, &Pointwise::classed_text); }

double PointwiseChain::reference(double x) const {
  for (const Pointwise& function : functions()) x = function.reference(x);
  return x;
}

}  // namespace hone::impl
