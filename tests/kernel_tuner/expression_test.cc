#include "tools/kernel_tuner/expression/expression.h"

#include "support/expect.h"

namespace hone::impl {
namespace {

const std::vector<Dimension> kKnobs{{"tile", {int64_t{4}, int64_t{16}, int64_t{8}}},
                                    {"kind", {std::string("row"), std::string("col")}},
                                    {"unused", {true}}};

Expression parse(const std::string& text) { return {text, {kKnobs, {{"N", Object(int64_t{64})}}}, "here"}; }
Object value_of(const std::string& text) { return parse(text).evaluate({2, 1, 0}); }

std::string repeated(const std::string& text, int times) {
  std::string all;
  while (times-- > 0) all += text;
  return all;
}

TEST(Expression, GivesWhatPythonGives) {
  for (const auto& [text, wanted] : std::vector<std::pair<std::string, std::string>>{
           {"1 + 2 * 3 - 4", "3"},
           {"7 / 2", "3.5"},
           {"8 / 2", "4.0"},
           {"-7 // 2", "-4"},
           {"-7 % 3", "2"},
           {"7 % -3", "-2"},
           {"-7.5 // 2", "-4.0"},
           {"-7.5 % 2", "0.5"},
           {"-2 ** 2", "-4"},
           {"2 ** 3 ** 2", "512"},
           {"2 ** -1", "0.5"},
           {"(-1) ** 1000001", "-1"},
           {"1 << 2 + 1 | 1", "9"},
           {"~5 ^ 1 & 3", "-5"},
           {"-8 >> 100", "-1"},
           {"0x1e+1 + 1_000 + 0b11", "1034"},
           {"1e-3 + .5", "0.501"},
           {"True + True", "2"},
           {"1 < 2 < 2", "False"},
           {"1 == 1.0 != '1'", "True"},
           {"9007199254740993 > 9007199254740992.0", "True"},
           {"0 or 5", "5"},
           {"0 and 1 // 0", "0"},
           {"not 1 == 2", "True"},
           {"1 // 0 if False else 2 if True else 3", "2"},
           {"tile * N", "512"},
           {"kind == 'col' and tile not in (1, 2)", "True"},
           {"(tile, kind) in [(8, \"col\")]", "True"},
           {"max(tile) + min(tile, 5) + tile[-1] + len(kind)", "31"},
           {"round(2.5) + int(-1.9) + math.ceil(0.1) + abs(-3)", "5"},
           {"sum(x for x in range(10, 0, -3))", "22"},
           {"[a * b for a in [1, 2] for b in range(a) if a > 1] == [0, 2]", "True"},
           {"[[tile + x for tile in [1]] for x in [1, 2]][1][0]", "3"},
           {"[1, 2] + list(range(32, 65, 32)) + [0] * 2 == [1, 2, 32, 64, 0, 0,]", "True"},
       }) {
    EXPECT_EQ(value_of(text).text(), wanted) << text;
  }
}

TEST(Expression, KnowsWhichKnobsItReads) {
  const Expression expression = parse("kind == 'row' or max(tile) > sum(unused for unused in [1])");
  EXPECT_EQ(expression.uses(), std::set<size_t>{1});
  EXPECT_EQ(expression.lists(), std::set<size_t>{0});
}

TEST(Expression, RefusesWithThePlaceAndTheCause) {
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {"", "here: column 1: expected a value, not the end"},
           {"1 +", "column 4: expected a value"},
           {"(1", "expected ')'"},
           {"1 2", "expected an operator or the end, not '2'"},
           {"tile = 4", "not '='"},
           {"tile > 1 && tile < 9", "write and, or, not"},
           {"tiles", "did you mean 'tile'?"},
           {"'open", "never closed"},
           {"010", "starts with a zero"},
           {"1x", "not a number"},
           {"__import__('os')", "there is no function '__import__'"},
           {"kind.upper()", "not '.'"},
           {"lambda: 1", "not 'lambda'"},
           {"abs(1, 2)", "does not take 2 arguments"},
           {"[x for x in [1]] + [x]", "the name 'x' is unknown"},
           {"[1 2 for x in [1]]", "expected 'for'"},
           {"1 % 0", "here: division by zero"},
           {"0 ** -1", "division by zero"},
           {"kind < 1", "cannot compare 'col' with 1"},
           {"1.0 << 1", "expected a whole number"},
           {"[1][1]", "has no element 1"},
           {"max([])", "empty list"},
           {"range(0, 1, 0)", "step"},
           {"sqrt(-1)", "domain"},
       }) {
    EXPECT_THAT([text = text] { value_of(text); }, Fails(Status::invalid, cause)) << text;
  }
}

TEST(Expression, ItsWorkAndDepthAreLimited) {
  for (const std::string text : {"9 ** 9 ** 9", "1 << 63", "99999999999999999999", "-(-9223372036854775807 - 1)"})
    EXPECT_THAT([&] { value_of(text); }, Fails(Status::invalid, "64 bits")) << text;
  for (const std::string text : {"range(10 ** 12)", "[0] * 10 ** 18", "[[0] * 9999] * 9999",
                                 "[0 for a in range(9999) for b in range(9999) if False]"})
    EXPECT_THAT([&] { value_of(text); }, Fails(Status::invalid, "too large")) << text;
  for (const std::string piece : {"(", "[", "-", "not ", "2 ** ", "1 if 1 else ", "abs("})
    EXPECT_THAT([&] { value_of(repeated(piece, 5000) + "1"); }, Fails(Status::invalid, "nested")) << piece;
  EXPECT_EQ(value_of(repeated("1 + ", 20'000) + "1").whole(), 20'001);
}

}  // namespace
}  // namespace hone::impl
