// The CPU's pooling, resampling and gathering against plain loops.
#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include "engine/resize_taps.h"
#include "graph/primitive_run.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl::primitive_test {
namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;

HostTensor channels_last(Type type, const Extents& extents, Draw& draw) {
  Extents strides(extents.size(), 1);
  int64_t stride = extents[1];
  for (size_t axis = extents.size(); axis-- > 0;) {
    if (axis == 1) continue;
    strides[axis] = stride + (draw.one_in(5) ? 3 : 0);
    stride = strides[axis] * extents[axis];
  }
  return {type, extents, strides};
}

Extents random_image(Draw& draw) {
  const int64_t rank = draw.of({1, 2, 2, 3});
  Extents extents{draw.between(1, 2), draw.of({1, 3, 8, 21, 37, 70})};
  for (int64_t axis = 0; axis < rank; ++axis) extents.push_back(draw.between(1, rank == 1 ? 40 : rank == 2 ? 9 : 4));
  return extents;
}

double pooled(const PoolOp& op, const HostTensor& x, const Index& output) {
  double result = op.kind == Pooling::max ? -HUGE_VAL : 0, divisor = 0;
  Index index = output;
  for_each_index(op.filter, [&](const Index& tap) {
    bool in_image = true, in_padding = true;
    for (size_t axis = 0; axis < tap.size(); ++axis) {
      const int64_t at =
          output[2 + axis] * op.window.stride[axis] + tap[axis] * op.window.dilation[axis] - op.window.pad[axis];
      index[2 + axis] = at;
      in_image = in_image && at >= 0 && at < x.layout.extents[2 + axis];
      in_padding = in_padding && at < x.layout.extents[2 + axis] + op.window.pad_end[axis];
    }
    if (op.count_pad ? in_padding : in_image) ++divisor;
    if (!in_image) return;
    const double value = x.get(index);
    result = op.kind == Pooling::average ? result + value : std::isnan(value) || value > result ? value : result;
  });
  return op.kind == Pooling::max || divisor == 0 ? result : result / divisor;
}

TEST(CpuPool, PoolsAnyWindow) {
  Draw draw(1);
  for (int round = 0; round < random_count(80); ++round) {
    const Type type = draw.real_type();
    const Extents extents = round == 0 ? Extents{1, 64, 24, 24} : random_image(draw);
    PoolOp op{draw.of({Pooling::max, Pooling::average}), {}, {{}, {}, {}, {}}, draw.one_in(2), draw.one_in(2)};
    Extents sizes = extents;
    for (size_t axis = 2; axis < extents.size(); ++axis) {
      const int64_t filter = op.filter.emplace_back(draw.between(1, extents.size() == 5 ? 3 : 5));
      const int64_t stride = op.window.stride.emplace_back(draw.of({1, 1, 2, 3}));
      const int64_t span = (filter - 1) * op.window.dilation.emplace_back(draw.of({1, 1, 2})) + 1;
      const int64_t padded = extents[axis] + op.window.pad.emplace_back(draw.between(0, 2)) +
                             op.window.pad_end.emplace_back(draw.between(0, 2));
      sizes[axis] = std::max<int64_t>(0, padded - span + (op.ceil ? stride - 1 : 0)) / stride + 1;
    }
    HostTensor x = channels_last(type, extents, draw), wanted = channels_last(type, sizes, draw);
    x.fill([&] {
      return draw.one_in(200) ? draw.of({HUGE_VAL, -HUGE_VAL, double{NAN}}) : double(draw.between(-99, 50));
    });
    for_each_index(sizes, [&](const Index& i) { wanted.set(i, pooled(op, x, i)); });
    ASSERT_EQ(fault_of(PoolStep{op}, {x}, wanted, within(type, op.kind == Pooling::max ? 0 : 1, 1)), "");
  }
}

TEST(CpuPool, CutsLongLinesAndManyChannelsIntoPieces) {
  Draw draw(4);
  for (const Extents& extents : {Extents{1, 1, 2, 1500}, {1, 300, 5, 15}}) {
    const int64_t filter = extents[1] == 1 ? 2 : 5, stride = extents[1] == 1 ? 2 : 1;
    const Extents sizes{1, extents[1], 1, (extents[3] + 2 - filter) / stride + 1};
    HostTensor x(Type::f32, extents, {0, 1, extents[1] * extents[3], extents[1]}),
        wanted = channels_last(Type::f32, sizes, draw);
    x.fill([&] { return double(draw.between(-99, 99)); });
    for (const Pooling kind : {Pooling::max, Pooling::average}) {
      const PoolOp op{kind, {filter, filter}, {{stride, stride}, {1, 1}, {0, 1}, {0, 1}}};
      for_each_index(sizes, [&](const Index& i) { wanted.set(i, pooled(op, x, i)); });
      EXPECT_EQ(fault_of(PoolStep{op}, {x}, wanted, within(Type::f32, 1, 1)), "");
    }
  }
}

TEST(CpuPool, ALargeAverageKeepsItsDigits) {
  HostTensor x(Type::f32, {1, 19, 1024, 256}, {0, 1, 0, 0}), wanted(Type::f32, {1, 19, 1, 1});
  x.fill([] { return 0.1; });
  wanted.fill([] { return 0.1; });
  const PoolOp op{Pooling::average, {1024, 256}, {{1024, 256}}};
  EXPECT_EQ(fault_of(PoolStep{op}, {x}, wanted, within(Type::f32, 4)), "");
}

TEST(ResizeTaps, FollowOnnx) {
  using R = Resampling;
  EXPECT_THAT(resize_taps({}, 0, 4, 2).sources, ElementsAre(0, 2));
  EXPECT_THAT(resize_taps({.rounding = R::Rounding::half_up}, 0, 4, 2).sources, ElementsAre(1, 3));
  EXPECT_THAT(resize_taps({R::Mode::nearest, R::Coordinates::asymmetric, R::Rounding::floor}, 0, 2, 5).sources,
              ElementsAre(0, 0, 0, 1, 1));
  EXPECT_THAT(
      resize_taps({R::Mode::nearest, R::Coordinates::asymmetric, R::Rounding::ceil, 0, {1, 0.6}}, 1, 5, 3).sources,
      ElementsAre(0, 2, 4));
  EXPECT_THAT(resize_taps({.coordinates = R::Coordinates::pytorch_half_pixel}, 0, 9, 1).sources, ElementsAre(0));
  const ResizeTaps linear = resize_taps({R::Mode::linear, R::Coordinates::align_corners}, 0, 2, 3);
  EXPECT_THAT(linear.sources, ElementsAre(0, 1, 0, 1, 1, 1));
  EXPECT_THAT(linear.weights, ElementsAre(1, 0, 0.5, 0.5, 1, 0));
  const ResizeTaps cubic = resize_taps({R::Mode::cubic}, 0, 2, 1);
  EXPECT_THAT(cubic.sources, ElementsAre(0, 0, 1, 1));
  EXPECT_THAT(cubic.weights, ElementsAre(DoubleEq(-0.09375), DoubleEq(0.59375), DoubleEq(0.59375), DoubleEq(-0.09375)));
}

TEST(CpuResize, SumsTheTapsOfAllAxes) {
  using R = Resampling;
  Draw draw(2);
  for (int round = 0; round < random_count(50); ++round) {
    const Type type = draw.real_type();
    // The first has several strips and threads, and the second too many channels for a strip.
    const Extents extents = round == 0   ? Extents{1, 100, 5, 20}
                            : round == 1 ? Extents{1, 2100, 2, 2}
                                         : random_image(draw);
    const R how{round < 2 ? R::Mode::linear : R::Mode(draw.between(0, extents.size() == 5 && extents[1] > 8 ? 1 : 2)),
                R::Coordinates(draw.between(0, 3)), R::Rounding(draw.between(0, 3))};
    Extents sizes = extents, counts;
    std::vector<ResizeTaps> taps;
    for (size_t axis = 2; axis < extents.size(); ++axis) {
      sizes[axis] = round == 0 ? extents[axis] + 5 : draw.between(1, 2 * extents[axis]);
      counts.push_back(taps.emplace_back(resize_taps(how, axis - 2, extents[axis], sizes[axis])).count);
    }
    HostTensor x = channels_last(type, extents, draw), wanted = channels_last(type, sizes, draw);
    x.fill([&] { return draw.real(-1, 1); });
    for_each_index(sizes, [&](const Index& output) {
      double sum = 0;
      Index index = output;
      for_each_index(counts, [&](const Index& tap) {
        double weight = 1;
        for (size_t axis = 0; axis < tap.size(); ++axis) {
          index[2 + axis] = taps[axis].sources[output[2 + axis] * counts[axis] + tap[axis]];
          weight *= taps[axis].weights[output[2 + axis] * counts[axis] + tap[axis]];
        }
        sum += weight * x.get(index);
      });
      wanted.set(output, sum);
    });
    ASSERT_EQ(fault_of(ResizeStep{how}, {x}, wanted,
                       how.mode == R::Mode::nearest ? Judge() : within(type, bits(type) == 16 ? 1 : 8, 1)),
              "");
  }
}

TEST(CpuGather, FetchesRowsAndSingleElements) {
  Draw draw(3);
  for (int round = 0; round < random_count(60); ++round) {
    const Type type = draw.any_type();
    const Extents extents = draw.extents(draw.between(0, 4));
    Extents data_extents = extents;
    const int64_t choices = data_extents.emplace_back(draw.between(1, 3));
    HostTensor data(type, data_extents, draw, Freedom::repeats), wanted(type, extents, draw, Freedom::none);
    HostTensor indices(draw.of({Type::s32, Type::s64}), extents, draw, Freedom::repeats);
    for (std::byte& each : data.bytes) each = std::byte(draw.between(0, 255));
    indices.fill([&] { return double(draw.between(-choices, choices - 1)); });
    const int64_t size = bytes_of(type, 1);
    for_each_index(extents, [&](const Index& i) {
      Index source = i;
      source.push_back((indices.whole(i) + choices) % choices);
      std::memcpy(&wanted.bytes[wanted.offset(i) * size], &data.bytes[data.offset(source) * size], size);
    });
    ASSERT_EQ(fault_of(GatherStep{}, {data, indices}, wanted), "");
  }
}

TEST(CpuGather, ShowsTheFirstIndexThatIsOutOfRange) {
  for (const int64_t wrong : {int64_t{5}, int64_t{-6}, INT64_MIN}) {
    const HostTensor data(Type::f32, {900, 64, 5}, {0, 1, 64}), output(Type::f32, {900, 64});
    HostTensor indices(Type::s64, {900, 64}, {1, 0});
    indices.set_whole({400, 0}, wrong);
    indices.set_whole({800, 0}, 77);
    EXPECT_THAT(
        [&] {
          fault_of(GatherStep{}, {data, indices}, output);
        },
        Fails(Status::invalid, "index " + std::to_string(wrong) + " "));
  }
}

}  // namespace
}  // namespace hone::impl::primitive_test
