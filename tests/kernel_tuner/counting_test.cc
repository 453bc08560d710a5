// Spaces whose conditions are expressions, which are evaluated before all their knobs are set.
#include <gtest/gtest.h>

#include "base/fail.h"
#include "tools/kernel_tuner/expression/expression.h"
#include "tune/search/random.h"

namespace hone::impl {
namespace {

std::vector<Dimension> knobs_of(std::string_view names, int64_t first, int64_t last) {
  std::vector<Dimension> knobs;
  for (const char name : names) {
    knobs.push_back({{name}, {}});
    for (int64_t value = first; value <= last; ++value) knobs.back().values.emplace_back(value);
  }
  return knobs;
}

// A point at which the condition cannot be evaluated is refused.
Space space_of(const std::vector<Dimension>& knobs, const std::string& text, bool foresees = true) {
  const Expression condition(text, {knobs}, "here");
  const auto holds = [condition](const Point& point) {
    try {
      return condition.evaluate(point).truth();
    } catch (const Error&) {
      return false;
    }
  };
  Condition whole{text, {condition.uses().begin(), condition.uses().end()}, holds};
  if (foresees) whole.foresee = [condition](const Point& point) { return condition.foresee(point); };
  return {knobs, {whole}};
}

double exact_size(const std::vector<Dimension>& knobs, const std::string& text) {
  const Space::Size size = space_of(knobs, text).size();
  EXPECT_TRUE(size.exact) << text;
  return size.admitted;
}

TEST(Counting, IsExactWhereLittleIsLeft) {
  EXPECT_EQ(exact_size(knobs_of("ABCDEFGHI", 1, 10), "A+B+C+D+E+F+G+H+I>=88"), 55);
  EXPECT_EQ(exact_size(knobs_of("ABCDEFGHI", 1, 10), "I+H+G+F+E+D+C+B+A>=88"), 55);
  EXPECT_EQ(exact_size(knobs_of("ABC", 1, 1000), "1000%A==0 and A%B==0 and B%C==0"), 400);
  EXPECT_EQ(exact_size(knobs_of("ABC", 1, 1000), "A*B*C==512"), 55);
}

TEST(Counting, IsExactWhereMuchIsLeft) {
  // The sum lies evenly about 49.5.
  EXPECT_EQ(exact_size(knobs_of("ABCDEFGHI", 1, 10), "A+B+C+D+E+F+G+H+I>=50"), 5e8);
  EXPECT_EQ(exact_size(knobs_of("ABCDEFGH", 1, 20), "A<B and C<D and E<F and G<H"), 190.0 * 190 * 190 * 190);
}

// Each @ in a form is a hole for another.
std::string random_expression(Random& random) {
  constexpr auto kForms = std::to_array<std::string_view>({"(@ + @)",
                                                           "(@ - @ + @)",
                                                           "(@ * @)",
                                                           "(@ // @)",
                                                           "(@ / @)",
                                                           "(@ % @)",
                                                           "(@ < @)",
                                                           "(@ <= @ < @)",
                                                           "(@ == @)",
                                                           "(@ != @)",
                                                           "(@ >= @)",
                                                           "(@ and @)",
                                                           "(@ or @ or @)",
                                                           "(not @)",
                                                           "(@ if @ else @)",
                                                           "max(@, @)",
                                                           "(@ in (@, 1))",
                                                           "[1, 2, @][@]",
                                                           "sum(x * @ for x in range(@) if @)",
                                                           "(S == 'a')",
                                                           "(S and @)",
                                                           "-@"});
  constexpr auto kLeaves = std::to_array<std::string_view>({"A", "B", "C", "D", "A", "B", "C", "0", "2", "0.1"});
  std::string text = "@";
  for (int forms = 0; text.find('@') != std::string::npos; ++forms) {
    const size_t hole = text.find('@', random.below(text.rfind('@') + 1));
    text.replace(hole, 1, forms < 5 ? kForms[random.below(kForms.size())] : kLeaves[random.below(kLeaves.size())]);
  }
  return text;
}

TEST(Counting, AgreesWithEvaluatingEveryPoint) {
  std::vector<Dimension> knobs = knobs_of("ABC", -1, 2);
  knobs.insert(knobs.begin() + 1, {{"S", {std::string(), std::string("a"), std::string("b")}}, {"D", {0.1, 0.2, 3.0}}});
  const auto points = [&](const std::string& text, bool foresees) {
    std::vector<Point> all;
    try {
      const Space space = space_of(knobs, text, foresees);
      for (std::optional<Point> point = space.first(); point; point = space.after(*point)) all.push_back(*point);
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("the space is empty")) << error.what();
    }
    return all;
  };
  Random random(1);
  for (int round = 0; round < 1000; ++round) {
    const std::string text = random_expression(random);
    ASSERT_EQ(points(text, true), points(text, false)) << text;
  }
}

}  // namespace
}  // namespace hone::impl
