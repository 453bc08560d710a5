// The CPU's maps against plain loops: copies, programs on any strides, casts, integers, and each function's accuracy.
#include <gtest/gtest.h>

#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <map>
#include <numbers>

#include "graph/primitive_run.h"
#include "support/conformance.h"

namespace hone::impl::primitive_test {
namespace {

MapStep one_step(const decltype(PointwiseOp::function)& function, Type type) {
  return {{{{function}, type, {0, 1, 2}}}};
}

void fill_bytes(HostTensor& tensor, Draw& draw) {
  for (std::byte& each : tensor.bytes) each = std::byte(draw.between(0, 255));
}

std::string fault_of_copy(HostTensor from, HostTensor to, Draw& draw) {
  fill_bytes(from, draw);
  const int64_t size = bytes_of(to.layout.type, 1);
  for_each_index(to.layout.extents, [&](const Index& index) {
    std::memcpy(&to.bytes[to.offset(index) * size], &from.bytes[from.offset(index) * size], size);
  });
  return fault_of(MapStep{}, {from}, to);
}

TEST(CpuMap, CopiesBytesBetweenAnyStrides) {
  Draw draw(1);
  for (int round = 0; round < random_count(120); ++round) {
    const Type type = draw.any_type();
    const Extents extents = draw.extents(draw.between(0, draw.one_in(8) ? 9 : 4));
    const HostTensor from(type, extents, draw, Freedom::repeats_and_reverses), to(type, extents, draw, Freedom::none);
    ASSERT_EQ(fault_of_copy(from, to, draw), "");
  }
}

TEST(CpuMap, TransposesFewAndManyChannels) {
  Draw draw(2);
  for (const Type type : {Type::u8, Type::f16, Type::f32, Type::s64}) {
    for (const int64_t channels : {2, 3, 4, 5, 9, 17, 35}) {
      const int64_t pixels = draw.between(33, 90);
      const HostTensor planar(type, {channels, pixels}), packed(type, {channels, pixels}, {1, channels});
      EXPECT_EQ(fault_of_copy(planar, packed, draw), "");
      EXPECT_EQ(fault_of_copy(packed, planar, draw), "");
    }
  }
}

// Its values are small whole numbers, which every type holds and every order of operations gives exactly.
TEST(CpuMap, RunsProgramsOnAnyStrides) {
  Draw draw(3);
  for (int round = 0; round < random_count(100); ++round) {
    const Type type = draw.one_in(4) ? draw.of({Type::s64, Type::s32, Type::s8}) : draw.real_type();
    const Extents extents = draw.extents(draw.between(0, 4));
    const bool in_place = draw.one_in(4);
    std::vector<HostTensor> inputs;
    inputs.emplace_back(type, extents, draw, in_place ? Freedom::none : Freedom::repeats_and_reverses);
    for (const Type each : {draw.any_type(), Type::boolean, type}) {
      inputs.emplace_back(each, extents, draw, Freedom::repeats_and_reverses);
    }
    for (HostTensor& input : inputs) input.fill([&] { return double(draw.between(-5, 5)); });
    const MapStep step{{{{Cast{type}}, type, {1}},
                        {{Function::mul}, type, {0, 4}},
                        {{Function::less}, Type::boolean, {5, 3}},
                        {{Function::logical_xor}, Type::boolean, {2, 6}},
                        {{Function::sub}, type, {3, 5}},
                        {{Select{}}, type, {7, 8, 0}}}};
    HostTensor wanted = in_place ? inputs[0] : HostTensor(type, extents, draw, Freedom::none);
    for_each_index(extents, [&](const Index& index) {
      const double x = inputs[0].get(index), product = x * inputs[1].get(index), y = inputs[3].get(index);
      wanted.set(index, (inputs[2].get(index) != 0) != (product < y) ? y - product : x);
    });
    ASSERT_EQ(fault_of(step, inputs, wanted, std::equal_to(), in_place), "");
  }
}

// Many of these have runs of instructions that one kernel takes over, and many only look so.
TEST(CpuMap, RunsChainsOfSumsProductsAndClamps) {
  Draw draw(8);
  for (int round = 0; round < random_count(150); ++round) {
    const Extents extents{draw.of({1, 3, 3, 9, 9, 300}), draw.of({5, 33, 64})};
    std::vector<HostTensor> inputs;
    for (int input = 0; input < 3; ++input) {
      inputs.emplace_back(Type::f32, extents, draw, Freedom::repeats).fill([&] { return double(draw.between(-2, 2)); });
    }
    MapStep step;
    for (int64_t last = 2, length = draw.between(2, 4); last < 2 + length; ++last) {
      const auto operand = [&] { return size_t(draw.one_in(2) ? last : draw.between(0, last)); };
      const PointwiseOp op = draw.one_in(4) ? PointwiseOp{Pointwise(draw.of({Activation::relu, Activation::clip}))}
                                            : PointwiseOp{draw.of({Function::sub, Function::mul, Function::add})};
      step.program.push_back({op, Type::f32, {operand(), operand()}});
    }
    HostTensor wanted(Type::f32, extents);
    std::vector<double> values;
    for_each_index(extents, [&](const Index& index) {
      values = {inputs[0].get(index), inputs[1].get(index), inputs[2].get(index)};
      for (const MapStep::Instruction& each : step.program) {
        const double x = values[each.operands[0]], y = values[each.operands[1]];
        const auto* function = std::get_if<Function>(&each.op.function);
        values.push_back(function == nullptr          ? std::get<Pointwise>(each.op.function).reference(x)
                         : *function == Function::sub ? x - y
                         : *function == Function::mul ? x * y
                                                      : x + y);
      }
      wanted.set(index, values.back());
    });
    ASSERT_EQ(fault_of(step, inputs, wanted), "");
  }
}

TEST(CpuMap, RunsTheLongestProgramWithEveryValueAlive) {
  Draw draw(4);
  for (const Type type : {Type::f32, Type::u8}) {
    std::vector inputs(MapStep::kMostInputs, HostTensor(type, {37, 50}, {1, 37}));
    for (HostTensor& input : inputs) input.fill([&] { return double(draw.between(0, 3)); });
    MapStep step;
    for (size_t i = 0; i < 12; ++i) step.program.push_back({{Function::mul}, type, {i % 8, (i + 1) % 8}});
    for (size_t i = 0; i < 12; ++i) step.program.push_back({{Function::add}, type, {8 + i, 19 + i}});
    HostTensor wanted(type, {37, 50});
    for_each_index({37, 50}, [&](const Index& index) {
      const auto product = [&](size_t i) { return inputs[i % 8].get(index) * inputs[(i + 1) % 8].get(index); };
      double sum = product(11);
      for (size_t i = 0; i < 12; ++i) sum += product(i);
      wanted.set(index, sum);
    });
    EXPECT_EQ(fault_of(step, inputs, wanted), "");
  }
}

constexpr std::array kSpecial{0.0,        1.0,    0.5,    1.5,    2.0,       2.5,      3.0,   127.9,           128.0,
                              255.5,      256.0,  88.7,   89.0,   103.5,     105.0,    1e-20, 0x1p-149,        0x1p-127,
                              0x1p20,     0x1p31, 0x1p63, 65520., 16777215., 8388609., 1e30,  double{FLT_MAX}, HUGE_VAL,
                              double{NAN}};

// Each special value with either sign, and then numbers of every size, half of them moderate.
HostTensor awkward_numbers(Type type, int64_t count, int64_t repeats, Draw& draw) {
  constexpr int64_t kSigned = 2 * kSpecial.size();
  HostTensor numbers(type, {kSigned * kSigned + count});
  int64_t made = 0;
  numbers.fill([&] {
    const int64_t special = made / repeats % kSigned;
    if (made++ < kSigned * kSigned) return std::copysign(kSpecial.at(special / 2), special % 2 == 0 ? 1 : -1);
    if (draw.one_in(8))
      return draw.one_in(2) ? draw.real(0.99, 1.01) : double(draw.between(-999, 999)) * std::numbers::pi / 2;
    return draw.real(-1, 1) * std::exp2(draw.one_in(2) ? draw.real(-1, 7) : draw.real(-150, 128));
  });
  return numbers;
}

double floored_remainder(double x, double y) {
  const double rest = std::fmod(x, y);
  if (rest == 0) return std::copysign(0.0, y);
  return std::signbit(rest) == std::signbit(y) ? rest : rest + y;
}

struct Accuracy {
  Function function;
  double units;
  double (*reference)(double, double);
};

// NOLINTNEXTLINE(bugprone-macro-parentheses): the name is an enumerator's.
#define HONE_ROW(name, units, value)                                                                          \
  Accuracy {                                                                                                  \
    Function::name, units, []([[maybe_unused]] double x, [[maybe_unused]] double y) { return double(value); } \
  }
constexpr std::array kAccuracies{HONE_ROW(neg, 0, -x),
                                 HONE_ROW(abs, 0, std::abs(x)),
                                 HONE_ROW(sign, 0,
                                          x > 0   ? 1
                                          : x < 0 ? -1
                                                  : x),
                                 HONE_ROW(reciprocal, 0, 1 / x),
                                 HONE_ROW(sqrt, 0, std::sqrt(x)),
                                 HONE_ROW(rsqrt, 1, 1 / std::sqrt(x)),
                                 HONE_ROW(exp, 1, std::exp(x)),
                                 HONE_ROW(expm1, 2, std::expm1(x)),
                                 HONE_ROW(log, 2, std::log(x)),
                                 HONE_ROW(softplus, 3, x > 40 ? x : std::log1p(std::exp(x))),
                                 HONE_ROW(erf, 2, std::erf(x)),
                                 HONE_ROW(sin, 1, std::sin(x)),
                                 HONE_ROW(cos, 1, std::cos(x)),
                                 HONE_ROW(floor, 0, std::floor(x)),
                                 HONE_ROW(ceil, 0, std::ceil(x)),
                                 HONE_ROW(round, 0, std::nearbyint(x)),
                                 HONE_ROW(is_nan, 0, std::isnan(x)),
                                 HONE_ROW(add, 0, x + y),
                                 HONE_ROW(sub, 0, x - y),
                                 HONE_ROW(mul, 0, (x * y)),
                                 HONE_ROW(div, 0, x / y),
                                 HONE_ROW(mod, 0, floored_remainder(x, y)),
                                 HONE_ROW(fmod, 0, std::fmod(x, y)),
                                 HONE_ROW(pow, 1, std::pow(x, y)),
                                 HONE_ROW(min, 0, std::isnan(x) || x < y ? x : y),
                                 HONE_ROW(max, 0, std::isnan(x) || x > y ? x : y),
                                 HONE_ROW(equal, 0, x == y),
                                 HONE_ROW(less, 0, x < y),
                                 HONE_ROW(less_equal, 0, x <= y),
                                 HONE_ROW(greater, 0, x > y),
                                 HONE_ROW(greater_equal, 0, x >= y)};
#undef HONE_ROW

TEST(CpuMap, EachFunctionIsGoodToAFewUnitsOfRounding) {
  Draw draw(5);
  for (const Type type : {Type::f32, Type::f64}) {
    const int64_t count = random_count(type == Type::f32 ? 10'000 : 100);
    const HostTensor x = awkward_numbers(type, count, 1, draw),
                     y = awkward_numbers(type, count, 2 * kSpecial.size(), draw);
    for (const Accuracy& row : kAccuracies) {
      HostTensor wanted(info(row.function).signature == Signature::comparison ? Type::boolean : type, x.layout.extents);
      for_each_index(x.layout.extents, [&](const Index& i) { wanted.set(i, row.reference(x.get(i), y.get(i))); });
      EXPECT_EQ(fault_of(one_step(row.function, wanted.layout.type), {x, y}, wanted, within(type, row.units)), "")
          << info(row.function).name;
    }
  }
}

TEST(CpuMap, AppliesEveryActivation) {
  Draw draw(6);
  for (const Type type : {Type::f32, Type::f64}) {
    HostTensor x(type, {203});
    x.fill([&] { return draw.one_in(10) ? draw.of({HUGE_VAL, -HUGE_VAL, double{NAN}}) : draw.real(-8, 8); });
    for (size_t row = 0; row < pointwise_names().size(); ++row) {
      const Pointwise function(static_cast<Activation>(row));
      HostTensor wanted = x;
      for_each_index({203}, [&](const Index& i) { wanted.set(i, function.reference(x.get(i))); });
      EXPECT_EQ(fault_of(one_step(function, type), {x}, wanted, within(type, 8, 1)), "") << function.text();
    }
  }
}

HostTensor awkward_integers(Type type, int64_t repeats) {
  constexpr std::array<int64_t, 14> kValues{
      0, 1, -1, 2, 7, -7, 127, -128, 200, INT32_MAX, INT32_MIN, (int64_t{1} << 53) + 1, INT64_MAX, INT64_MIN};
  HostTensor numbers(type, {kValues.size() * kValues.size()});
  for_each_index(numbers.layout.extents,
                 [&](const Index& i) { numbers.set_whole(i, kValues.at(i[0] / repeats % kValues.size())); });
  return numbers;
}

TEST(CpuMap, IntegersAreExactAndWrapRound) {
  using Wide = __int128;
  const std::map<Function, Wide (*)(Wide, Wide)> references{
      {Function::neg, [](Wide x, Wide) { return -x; }},
      {Function::abs, [](Wide x, Wide) { return x < 0 ? -x : x; }},
      {Function::sign, [](Wide x, Wide) { return std::clamp<Wide>(x, -1, 1); }},
      {Function::add, [](Wide x, Wide y) { return x + y; }},
      {Function::sub, [](Wide x, Wide y) { return x - y; }},
      {Function::mul, [](Wide x, Wide y) { return x * y; }},
      {Function::div, [](Wide x, Wide y) { return y == 0 ? 0 : x / y; }},
      {Function::fmod, [](Wide x, Wide y) { return y == 0 ? 0 : x % y; }},
      {Function::mod, [](Wide x, Wide y) { return y == 0 ? 0 : (x % y + y) % y; }},
      {Function::min, [](Wide x, Wide y) { return std::min(x, y); }},
      {Function::max, [](Wide x, Wide y) { return std::max(x, y); }},
      {Function::equal, [](Wide x, Wide y) { return Wide(x == y); }},
      {Function::greater, [](Wide x, Wide y) { return Wide(x > y); }}};
  for (const Type type : {Type::s64, Type::s32, Type::s8, Type::u8}) {
    const HostTensor x = awkward_integers(type, 1), y = awkward_integers(type, 14);
    for (const auto& row : references) {
      HostTensor wanted(info(row.first).signature == Signature::comparison ? Type::boolean : type, x.layout.extents);
      for_each_index(x.layout.extents,
                     [&](const Index& i) { wanted.set_whole(i, int64_t(row.second(x.whole(i), y.whole(i)))); });
      EXPECT_EQ(fault_of(one_step(row.first, wanted.layout.type), {x, y}, wanted), "") << info(row.first).name;
    }
  }
}

TEST(CpuMap, CastsBetweenAllTypes) {
  Draw draw(7);
  const auto types = {Type::f64, Type::f32, Type::f16, Type::bf16,   Type::s64,
                      Type::s32, Type::s8,  Type::u8,  Type::boolean};
  for (const Type from : types) {
    HostTensor x = is_integer(from) ? awkward_integers(from, 1) : awkward_numbers(from, 200, 1, draw);
    if (from == Type::f64) x.set({0}, 1 + 0x1p-11 + 0x1p-40);  // Through f32, it would be rounded down to f16.
    for (const Type to : types) {
      if (from == to && to == Type::boolean) continue;
      HostTensor wanted(to, x.layout.extents);
      for_each_index(x.layout.extents, [&](const Index& i) {
        const double value = x.get(i);
        if (to == Type::boolean) return wanted.set(i, value != 0 ? 1 : 0);
        if (is_integer(from) && is_integer(to)) return wanted.set_whole(i, x.whole(i));
        if (to == Type::s64 && value >= 0x1p63) return wanted.set_whole(i, INT64_MAX);
        wanted.set(i, is_integer(to) ? std::trunc(value) : value);
      });
      EXPECT_EQ(fault_of(one_step(Cast{to}, to), {x}, wanted, is_integer(to) ? Judge() : within(to, 0)), "");
    }
  }
}

TEST(CpuMap, RoundsToSixteenBitsOnlyInACastAndInTheOutput) {
  for (const Type type : {Type::f16, Type::bf16}) {
    std::vector inputs(2, HostTensor(type, {20}));
    inputs[0].fill([] { return 4096; });
    inputs[1].fill([] { return 1; });
    HostTensor wanted = inputs[1];
    const MapStep::Instruction sum{{Function::add}, type, {0, 1}};
    EXPECT_EQ(fault_of(MapStep{{sum, {{Function::sub}, type, {2, 0}}}}, inputs, wanted), "");
    wanted.fill([] { return 0; });
    EXPECT_EQ(fault_of(MapStep{{sum, {{Cast{type}}, type, {2}}, {{Function::sub}, type, {3, 0}}}}, inputs, wanted), "");
  }
}

}  // namespace
}  // namespace hone::impl::primitive_test
