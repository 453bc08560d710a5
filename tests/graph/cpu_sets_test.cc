// The CPU's reductions and normalisations against plain loops.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "graph/primitive_run.h"
#include "support/conformance.h"

namespace hone::impl::primitive_test {
namespace {

// Calls visit(index of the set, indices of its elements) for the sets along the last `axes` axes.
void for_each_set(
    const Extents& extents, size_t axes,
    const std::function<void(const Index&, const std::function<void(const std::function<void(const Index&)>&)>&)>&
        visit) {
  const auto split = extents.end() - int64_t(axes);
  const Extents inner(split, extents.end());
  for_each_index({extents.begin(), split}, [&](const Index& set) {
    Index index = set;
    index.resize(extents.size());
    visit(set, [&](const std::function<void(const Index&)>& visit_element) {
      for_each_index(inner, [&](const Index& element) {
        std::copy_n(element.data(), axes, index.data() + set.size());
        visit_element(index);
      });
    });
  });
}

void sprinkle_specials(HostTensor& x, Draw& draw) {
  for (const double special : {HUGE_VAL, -HUGE_VAL, -HUGE_VAL, double{NAN}}) {
    const int64_t count = int64_t(x.bytes.size()) / bytes_of(x.layout.type, 1);
    if (count > 0 && draw.one_in(2)) store_part(x.layout.type, x.bytes.data(), draw.between(0, count - 1), special);
  }
}

double reduced(Reduction kind, const std::vector<double>& values) {
  long double result = kind == Reduction::max       ? -HUGE_VAL
                       : kind == Reduction::min     ? HUGE_VAL
                       : kind == Reduction::product ? 1
                                                    : 0;
  for (const double x : values) {
    if (std::isnan(x)) return NAN;
    if (kind == Reduction::max || kind == Reduction::min) {
      if (kind == Reduction::max ? x > result : x < result) result = x;
    } else {
      result = kind == Reduction::product ? result * x : result + x;
    }
  }
  return double(kind == Reduction::mean ? result / values.size() : result);
}

int64_t reduced(Reduction kind, Type type, const std::vector<int64_t>& values) {
  if (kind == Reduction::max) return values.empty() ? int64_t(info(type).lowest) : *std::ranges::max_element(values);
  if (kind == Reduction::min && values.empty()) return type == Type::s64 ? INT64_MAX : int64_t(info(type).highest);
  if (kind == Reduction::min) return *std::ranges::min_element(values);
  const auto wrapping_sum = [](int64_t a, int64_t b) { return int64_t(uint64_t(a) + uint64_t(b)); };
  if (kind == Reduction::sum) return std::accumulate(values.begin(), values.end(), int64_t{0}, wrapping_sum);
  return int64_t(std::accumulate(values.begin(), values.end(), uint64_t{1}, std::multiplies()));
}

std::string fault_of_reduction(Reduction kind, const HostTensor& x, HostTensor wanted, const Judge& judge) {
  const Type type = x.layout.type;
  for_each_set(
      x.layout.extents, x.layout.extents.size() - wanted.layout.extents.size(),
      [&](const Index& set, const auto& each) {
        std::vector<double> reals;
        std::vector<int64_t> wholes;
        each([&](const Index& i) { is_integer(type) ? wholes.push_back(x.whole(i)) : reals.push_back(x.get(i)); });
        is_integer(type) ? wanted.set_whole(set, reduced(kind, type, wholes)) : wanted.set(set, reduced(kind, reals));
      });
  return fault_of(ReduceStep{kind}, {x}, wanted, judge);
}

// Real numbers are such that sums and products are exact in any order.
TEST(CpuReduce, FoldsAnyAxesOfAnyType) {
  Draw draw(1);
  for (int round = 0; round < random_count(200); ++round) {
    const Type type = draw.any_type();
    Reduction kind = draw.of({Reduction::sum, Reduction::mean, Reduction::max, Reduction::min, Reduction::product});
    if (type == Type::boolean || (is_integer(type) && kind == Reduction::mean))
      kind = draw.of({Reduction::max, Reduction::min});
    Extents extents = draw.extents(draw.between(1, 5));
    const Extents kept(extents.begin(),
                       extents.begin() + draw.between(0, int64_t(extents.size()) - (draw.one_in(9) ? 0 : 1)));
    if (kept.size() < extents.size() && draw.one_in(12)) extents.back() = 0;
    HostTensor x(type, extents, draw, Freedom::repeats);
    x.fill([&] {
      if (kind == Reduction::product)
        return is_integer(type) ? double(2 * draw.between(-9, 9) + 1) : draw.of({1.0, -1.0});
      return type == Type::s64 ? draw.real(-0x1p62, 0x1p62) : double(draw.between(-99, 99));
    });
    if (!is_integer(type) && draw.one_in(4)) sprinkle_specials(x, draw);
    const Judge judge = is_integer(type) ? Judge() : within(type, kind == Reduction::mean ? 1 : 0, 1e-30);
    ASSERT_EQ(fault_of_reduction(kind, x, HostTensor(type, kept, draw, Freedom::none), judge), "") << int(kind);
  }
}

TEST(CpuReduce, LongSumsKeepTheirBound) {
  constexpr int64_t kLength = 1 << 22;
  for (const Type type : {Type::f32, Type::f64}) {
    for (const int64_t sets : {1, 16}) {
      HostTensor x(type, {sets, kLength / sets}, {1, 0}), wanted(type, {sets});
      x.fill([] { return 0.1; });
      wanted.fill([&] { return x.get({0, 0}) * double(x.layout.extents[1]); });
      EXPECT_EQ(fault_of(ReduceStep{Reduction::sum}, {x}, wanted, within(type, 64)), "");
    }
  }
}

TEST(CpuReduce, SharesAFewOutputsAmongThreads) {
  Draw draw(2);
  for (const Extents& strides : {Extents{1, 40}, Extents{2500, 1}}) {
    HostTensor x(Type::f32, {40, 2500}, strides);
    x.fill([&] { return double(draw.between(-99, 99)); });
    for (const Extents& kept : {Extents{40}, Extents{}}) {
      EXPECT_EQ(fault_of_reduction(Reduction::sum, x, HostTensor(Type::f32, kept), std::equal_to()), "");
    }
  }
}

using Kind = NormalizeStep::Kind;

std::string fault_of_norm(const NormalizeStep& step, const std::vector<HostTensor>& inputs, HostTensor wanted,
                          double units, bool in_place = false) {
  const HostTensor& x = inputs[0];
  const bool is_softmax = step.kind == Kind::softmax || step.kind == Kind::log_softmax;
  for_each_set(x.layout.extents, step.axes, [&](const Index& /*set*/, const auto& each) {
    std::vector<double> terms;
    each([&](const Index& i) { terms.push_back(x.get(i)); });
    const double centre = step.kind == Kind::rms ? 0 : reduced(is_softmax ? Reduction::max : Reduction::mean, terms);
    for (double& term : terms) term = is_softmax ? std::exp(term - centre) : (term - centre) * (term - centre);
    const double total = reduced(is_softmax ? Reduction::sum : Reduction::mean, terms);
    each([&](const Index& i) {
      double y = x.get(i) - centre;
      if (is_softmax) y = step.kind == Kind::softmax ? std::exp(y) / total : y - std::log(total);
      if (!is_softmax) y /= std::sqrt(total + step.epsilon);
      if (inputs.size() > 1) y *= inputs[1].get(i);
      if (inputs.size() > 2) y += inputs[2].get(i);
      wanted.set(i, step.activation.reference(y));
    });
  });
  const Type type = x.layout.type;
  return fault_of(step, inputs, wanted,
                  within(type, bits(type) == 16 ? 1 : units, step.kind == Kind::softmax ? 1e-3 : 1), in_place);
}

TEST(CpuNormalize, NormalisesAnyAxes) {
  Draw draw(3);
  for (int round = 0; round < random_count(150); ++round) {
    const Type type = draw.real_type();
    const Extents extents = draw.extents(draw.between(1, 4));
    const NormalizeStep step{draw.of({Kind::softmax, Kind::log_softmax, Kind::layer, Kind::rms}),
                             size_t(draw.between(1, int64_t(extents.size()))), 0.25,
                             draw.of({Activation::none, Activation::none, Activation::relu, Activation::silu})};
    const bool in_place = draw.one_in(4), is_affine = step.kind == Kind::layer || step.kind == Kind::rms;
    std::vector inputs{HostTensor(type, extents, draw, in_place ? Freedom::none : Freedom::repeats)};
    for (int64_t more = is_affine ? draw.between(0, 2) : 0; more > 0; --more)
      inputs.emplace_back(type, extents, draw, Freedom::repeats);
    for (HostTensor& input : inputs) input.fill([&] { return draw.real(-2, 3); });
    if (draw.one_in(4)) sprinkle_specials(inputs[0], draw);
    const HostTensor output = in_place ? inputs[0] : HostTensor(type, extents, draw, Freedom::none);
    ASSERT_EQ(fault_of_norm(step, inputs, output, 256, in_place), "") << int(step.kind) << " of " << step.axes;
  }
}

TEST(CpuNormalize, NormalisesGroupsOfChannelsThatLieLast) {
  Draw draw(4);
  for (const Extents& extents :
       {Extents{2, 4, 2, 30}, {1, 32, 10, 170}, {1, 32, 40, 9}, {2, 3, 80, 21}, {1, 5, 1, 40}}) {
    const int64_t group = extents[2], channels = extents[1] * group;
    const Type type = extents[0] == 2 ? Type::f16 : Type::f32;
    const HostTensor per_channel(type, extents, {0, group, 1, 0});
    std::vector inputs{HostTensor(type, extents, {channels * extents[3], group, 1, channels}), per_channel,
                       per_channel};
    for (HostTensor& input : inputs) input.fill([&] { return draw.real(-2, 3); });
    EXPECT_EQ(fault_of_norm({Kind::layer, 2, 1e-5, Activation::silu}, inputs, inputs[0], 32), "");
  }
}

TEST(CpuNormalize, ReadsARowThatRepeatsThroughABuffer) {
  Draw draw(7);
  HostTensor x(Type::f16, {4, 204, 3}, {6, 0, 2});
  x.fill([&] { return draw.real(-2, 3); });
  EXPECT_EQ(fault_of_norm({Kind::log_softmax, 2}, {x}, HostTensor(Type::f16, {4, 204, 3}), 1), "");
}

TEST(CpuNormalize, TakesTheVarianceRoundTheMean) {
  Draw draw(5);
  for (const Extents& strides : {Extents{512, 1}, Extents{1, 16}}) {
    HostTensor x(Type::f32, {16, 512}, strides);
    x.fill([&] { return 4096 + double(draw.between(-2, 2)); });
    EXPECT_EQ(fault_of_norm({Kind::layer, 1, 1e-5}, {x}, x, 32), "");
  }
}

TEST(CpuNormalize, AConstantSetBecomesZeroHoweverSmallEpsilonIs) {
  Draw draw(6);
  for (const Extents& strides : {Extents{777, 1}, Extents{1, 9}}) {
    HostTensor x(Type::f32, {9, 777}, strides);
    const HostTensor zeros = x;
    for_each_index({9, 777}, [&](const Index& i) { x.set(i, i[1] == 0 ? draw.real(1, 9) : x.get({i[0], 0})); });
    EXPECT_EQ(fault_of(NormalizeStep{Kind::layer, 1, 1e-12}, {x}, zeros), "");
  }
}

TEST(CpuNormalize, ASoftmaxKeepsTinyResultsAndSurvivesLargeArguments) {
  HostTensor x(Type::f32, {2, 130}), wanted = x;
  double total = 0;
  for (int i = 0; i < 130; ++i) total += std::exp(-i);
  for_each_index({2, 130}, [&](const Index& i) {
    x.set(i, (i[0] == 0 ? 1e4 : -1e4) - double(i[1]));
    wanted.set(i, std::exp(-double(i[1])) / total);
  });
  EXPECT_EQ(fault_of(NormalizeStep{Kind::softmax, 1}, {x}, wanted, within(Type::f32, 4)), "");
}

}  // namespace
}  // namespace hone::impl::primitive_test
