// The expressions of T1 specifications.
#include "tools/kernel_tuner/expression/expression.h"

#include "target.h"

namespace hone::impl {
namespace {

const std::vector<Dimension> kKnobs{{"x", {int64_t{0}, int64_t{-7}, INT64_MAX}},
                                    {"y", {0.5, -1e300, 3.0}},
                                    {"on", {false, true}},
                                    {"kind", {std::string("float"), std::string()}}};
const Scope kScope{kKnobs, {{"ProblemSize", Object(Object::List{Object(int64_t{64}), Object(INT64_MIN)})}}, true};

std::string outcome_of(const Expression& expression, const Point& point) {
  const auto value = unless_refused([&] { return expression.evaluate(point, 3); });
  require(!value || value->weight() <= kMostWork, "a value is within the limit");
  return value ? value->text() : "refused";
}

}  // namespace

void fuzz(std::string_view input) {
  const auto expression = unless_refused([&] { return Expression(std::string(input), kScope, "here"); });
  if (!expression) return;
  Point point(kKnobs.size()), only_used(kKnobs.size());
  for (size_t knob = 0; knob < kKnobs.size(); ++knob) point[knob] = (input.size() >> knob) % kKnobs[knob].values.size();
  for (const size_t knob : expression->uses()) only_used[knob] = point[knob];
  require_same(outcome_of(*expression, point), outcome_of(*expression, only_used),
               "a value depends only on the knobs that the expression says it uses");
  Point begun = point;
  begun[input.size() % begun.size()] = begun[1 + input.size() % 3] = kUnset;
  const auto value = unless_refused([&] { return expression->evaluate(point); });
  require(!expression->foresee(begun).refused || !value || !value->truth(), "what is refused in advance does not hold");
  unless_refused([&] { return expression->count(point, 1); });
}

}  // namespace hone::impl
