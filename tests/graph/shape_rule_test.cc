// The shapes that operations give, and what they refuse.
#include <gtest/gtest.h>

#include "base/fail.h"
#include "ops/graph/text.h"
#include "support/expect.h"

namespace hone::impl {
namespace {

// `inputs` are shapes with blanks between them, each with an optional type after a colon. n is 1..8 and t is 0..100.
Graph one_operation(std::string_view keyword, std::string_view inputs, std::string_view attributes) {
  Graph graph;
  graph.add_size({"n", 1, 8});
  graph.add_size({"t", 0, 100});
  std::vector<TensorId> ids;
  for (const std::string& word : split_words(inputs)) {
    const std::vector<std::string> parts = split(word + ":f32", ':');
    ids.push_back(add_from_text(graph, "input", {}, fmt::format("shape={} dtype={}", parts[0], parts[1]))[0]);
  }
  add_from_text(graph, keyword, ids, attributes);
  return graph;
}

struct RuleCase {
  const char *keyword, *inputs, *attributes, *expected;
};

TEST(ShapeRule, GivesEachOperationItsShapeAndType) {
  for (const auto& [keyword, inputs, attributes, expected] : std::initializer_list<RuleCase>{
           {"conv", "n,3,224,224 64,3,7,7 64", "stride=2 pad=3", "n,64,112,112"},
           {"conv", "1,4,t+5,9 6,2,3,3", "groups=2 dilation=2x1 pad=0,1 pad_end=0", "1,6,t+1,8"},
           {"conv", "0,1,t+1 1,1,3", "stride=2 pad=1", "0,1,t/2+1"},
           {"conv_transpose", "n,4,5 4,3,3", "stride=2 pad=1 output_pad=1 groups=2", "n,6,10"},
           {"conv_filter_gradient", "n,4,9,8 n,6,5,7", "filter=3,2 stride=2,1 pad=1,0 groups=2", "6,2,3,2"},
           {"batch_norm", "n,3,4:bf16 3 3 3 3", "", "n,3,4:bf16"},
           {"matmul", "n,1,t,4 3,4,5", "", "n,3,t,5"},
           {"matmul", "4 n,4,5", "", "n,5"},
           {"matmul", "t t", "", ""},
           {"attention", "n,6,t,8 n,2,7,8 n,2,7,5 t,7:bool", "", "n,6,t,5"},
           {"add", "n,1,3 t,1", "", "n,t,3"},
           {"add", "n,t t,4", "", "n,4"},
           {"less", "2:s64 3,1:s64", "", "3,2:bool"},
           {"select", "2,1:bool 3:u8 :u8", "", "2,3:u8"},
           {"cast", "2", "dtype=bf16", "2:bf16"},
           {"max_pool", "n,2,6,5", "filter=3,2 stride=2", "n,2,2,2"},
           {"max_pool", "n,2,6,5", "filter=3,2 stride=2 ceil=1", "n,2,3,3"},
           {"average_pool", "1,1,5", "filter=2 stride=2 pad=1 ceil=1", "1,1,3"},
           {"global_average_pool", "n,2,t,3", "", "n,2,1,1"},
           {"resize", "n,2,t+1,3", "scales=2,1.5", "n,2,2*t+2,4"},
           {"reduce_sum", "n,2,t:s8", "axes=0,-1", "2:s8"},
           {"reduce_max", "n,2,t", "keep=1", "1,1,1"},
           {"layer_norm", "n,t,4 4 1,4", "", "n,t,4"},
           {"reshape", "n,t,12", "shape=-1,t,3", "4*n,t,3"},
           {"transpose", "n,t,3", "order=-1,0,1", "3,n,t"},
           {"transpose", "n,t,3", "", "3,t,n"},
           {"broadcast", "3,1", "shape=n,1,t", "n,3,t"},
           {"slice", "100", "end=t", "t"},
           {"slice", "n", "begin=-1 end=9223372036854775807", "1"},
           {"slice", "10", "begin=8 end=-100 step=-3", "3"},
           {"slice", "10", "begin=8 end=2", "0"},
           {"split", "n,t+3", "axis=1 sizes=3,t", "n,t"},
           {"concat", "n,2 n,t n,0", "axis=1", "n,t+2"},
           {"pad", "n,3", "before=0,2 after=t,0", "n+t,5"},
           {"gather", "2,9,3 n,t:s64", "axis=1", "2,n,t,3"},
           {"gather_elements", "2,9 1,t:s32", "axis=1", "1,t"},
           {"literal", "", "value=1,2,3 dtype=s64", "3:s64"}}) {
    const GraphTensor result = one_operation(keyword, inputs, attributes).tensors().back();
    EXPECT_EQ(shape_text(result.shape) + (result.type == Type::f32 ? "" : fmt::format(":{}", name(result.type))),
              expected)
        << keyword << ' ' << inputs << ' ' << attributes;
  }
}

TEST(ShapeRule, RefusesWhatTheBoundsRefuteAndNamesTheOperation) {
  for (const RuleCase& each : std::initializer_list<RuleCase>{
           {"conv", "1,3,8,8", "", "takes 2 to 3 inputs"},
           {"conv", "1,3,8,8 4,2,3,3", "", "has 3 channels, but the filter is for 2"},
           {"conv", "1,n,8,8 4,2,3,3", "", "channels must be a fixed number, not n"},
           {"conv", "1,2,8,8 4,2,3", "", "the filter must have 4 axes"},
           {"conv", "1,2,n 4,2,9", "", "no output along axis 2"},
           {"conv", "1,2,8 4,2,3 5", "", "the bias must have the shape [4]"},
           {"conv", "1,2,8 4,2,3", "stride=0", "stride must be from 1"},
           {"conv", "1,2,8 4,2,3", "pad=1,1", "pad has 2 numbers"},
           {"conv", "1,2,8 4,2,3", "groups=3", "groups=3 does not divide"},
           {"conv", "1,2,8:s8 4,2,3:s8", "", "floating-point numbers, not s8"},
           {"conv_transpose", "1,2,8 2,2,3", "output_pad=1", "below the stride"},
           {"conv_filter_gradient", "1,2,8 1,2,7", "filter=3", "differ: 6 and 7"},
           {"conv_filter_gradient", "0,2,8 0,2,6", "filter=3", "the batch is empty"},
           {"conv_filter_gradient", "1,2,8 1,3,6", "filter=3 groups=2", "groups=2 does not divide"},
           {"batch_norm", "1,3:f64 3 3 3 3", "", "f64 and f32 differ"},
           {"batch_norm", "1,3:f16 3 3 3:f16 3", "", "f32 and f16 differ"},
           {"matmul", "2,n 9,3", "", "inner sizes differ: n and 9"},
           {"matmul", "2,3 3,3:f16", "", "f32 and f16 differ"},
           {"attention", "1,3,t,8 1,2,t,8 1,2,t,8", "", "do not divide"},
           {"attention", "1,2,4,8 1,2,5,8 1,2,5,8 4,4", "", "the mask does not broadcast"},
           {"add", "2,3 4", "", "do not broadcast differ: 3 and 4"},
           {"add", "2:bool 2:bool", "", "numbers, not bool"},
           {"logical_not", "2", "", "bool, not f32"},
           {"relu", "2", "alpha=1", "has no key 'alpha'"},
           {"select", "2 2 2", "", "condition must be bool"},
           {"cast", "2", "", "needs the key 'dtype'"},
           {"cast", "2", "dtype=tf32", "expected one of f64"},
           {"max_pool", "1,1,4", "filter=2 pad=-1", "pad must be from 0"},
           {"max_pool", "1,1,4", "filtre=2", "did you mean 'filter'?"},
           {"resize", "1,1,4", "", "needs sizes or scales"},
           {"resize", "1,1,n", "scales=1.3", "needs the key 'sizes'"},
           {"reduce_mean", "4:s32", "", "floating-point"},
           {"reduce_sum", "4,4", "axes=1,-1", "given twice"},
           {"softmax", "4,4", "axis=2", "no axis 2: expected -2 to 1"},
           {"rms_norm", "4", "epsilon=-1", "epsilon"},
           {"group_norm", "1,6,2", "groups=4", "does not divide the 6 channels"},
           {"batch_norm", "1,6 6 6 5 6", "", "of the mean differ"},
           {"reshape", "n,6", "shape=n,5", "elements before and after differ"},
           {"reshape", "6", "shape=4,-1", "no multiple of 4"},
           {"reshape", "6", "shape=-2,-3", "negative"},
           {"reshape", "0", "shape=0,-1", "could be any size"},
           {"reshape", "1", "shape=1,1,1,1,1,1,1,1,1", "at most 8 axes"},
           {"transpose", "2,3", "order=0,0", "given twice"},
           {"broadcast", "1", "shape=16777216,16777216,n", "over 2^48"},
           {"slice", "4", "step=0", "not 0"},
           {"split", "4", "sizes=1,2", "differ: 3 and 4"},
           {"concat", "2,3 2,4", "", "off the joined axis"},
           {"pad", "3", "before=3 mode=reflect", "below the size 3"},
           {"pad", "3", "after=-1", "negative"},
           {"gather", "3 2", "", "s32 or s64"},
           {"gather_elements", "3,2 1,3:s64", "", "longer than the data"},
           {"literal", "", "value=1,2 shape=3", "2 values for 3 elements"},
           {"literal", "", "value=128 dtype=s8", "that s8 can hold"},
           {"literal", "", "value=0 shape=100000,100000", "make it a constant"}}) {
    const auto build = [&] { one_operation(each.keyword, each.inputs, each.attributes); };
    EXPECT_THAT(build, Fails(Status::invalid, each.expected));
    EXPECT_THAT(build, Fails(Status::invalid, std::string(each.keyword) + ": "));
  }
}

TEST(ShapeRule, LeavesWhatItCannotProveUntilTheSizesHaveValues) {
  // Each is valid at n=4 t=4, and not at n=1 t=3.
  for (const RuleCase& each :
       std::initializer_list<RuleCase>{{"add", "n t", "", "add 'add_2': sizes that do not broadcast differ: n and t"},
                                       {"conv", "1,1,t 1,1,4", "", "no output along axis 2"},
                                       {"reshape", "t", "shape=2,-1", "no multiple of 2"},
                                       {"split", "t", "sizes=t-4,4", "the size t-4 is negative"},
                                       {"pad", "n", "before=1 mode=reflect", "below the size n"}}) {
    const Graph graph = one_operation(each.keyword, each.inputs, each.attributes);
    graph.require_valid({4, 4});
    EXPECT_THAT([&] { graph.require_valid({1, 3}); }, Fails(Status::invalid, each.expected));
    EXPECT_THAT([&] { graph.require_valid({1, 3}); }, Fails(Status::invalid, "at n=1 t=3: "));
  }
}

TEST(Graph, IsAsItWasAfterAnError) {
  Graph graph = one_operation("relu", "n,4", "");
  graph.add_output(1);
  const std::string before = graph_text(graph);
  EXPECT_THROW(graph.add_node(SplitOp{0, {1, 2}}, {0}, {"a", "a"}), Error);
  EXPECT_THROW(graph.add(SplitOp{1, {2, 2}}, {0}), Error);
  EXPECT_THROW(graph.add(MatmulOp{}, {0, 99}), Error);
  EXPECT_THROW(graph.add_input("x", {Type::f32, {2}}, {.uid = 1}), Error);
  EXPECT_THROW(graph.add_input("a=b", {}), Error);
  EXPECT_THROW(graph.add_input("x", {Type::cf32}), Error);
  EXPECT_THROW(graph.add_constant("x", graph.tensor(0)), Error);
  EXPECT_THROW(graph.add_size({"2d", 1, 2}), Error);
  EXPECT_EQ(graph_text(graph), before);
  graph.require_valid({1, 0});
  EXPECT_EQ(graph.add_output(graph.add_input("x", {})), 4);
}

TEST(Graph, GivesUpANameThatItMadeUp) {
  Graph graph = one_operation("relu", "4", "");
  const std::string made_up = graph.tensor(1).name;
  const TensorId asked = graph.add(SoftmaxOp{}, {1}, made_up);
  EXPECT_EQ(graph.find_tensor(made_up), asked);
  EXPECT_EQ(graph.find_tensor(graph.tensor(1).name), 1);
  EXPECT_THAT([&] { graph.add(SoftmaxOp{}, {1}, made_up); }, Fails(Status::invalid, "defined twice"));
}

TEST(Graph, ChecksTheValuesOfItsSizesAndTheStridesOfItsOutputs) {
  Graph graph = one_operation("relu", "n,t", "");
  graph.add_output(1, "y", {{10, 1}});
  EXPECT_EQ(graph.parse_sizes("t=7 n=2"), (SizeValues{2, 7}));
  EXPECT_THAT([&] { graph.parse_sizes("t=7"); }, Fails(Status::invalid, "needs the key 'n'"));
  EXPECT_THAT([&] { graph.parse_sizes("t=7 n=9"); }, Fails(Status::invalid, "from 1 to 8"));
  EXPECT_THAT([&] { graph.require_valid({0, 1}); }, Fails(Status::invalid, "n=0 lies outside"));
  graph.require_valid({2, 10});
  graph.require_valid({1, 11});
  EXPECT_THAT(
      [&] {
        graph.require_valid({2, 11});
      },
      Fails(Status::invalid, "output 'y': the strides 10,1 do not keep"));
}

}  // namespace
}  // namespace hone::impl
