// What the partitioner makes of graphs. The property test shows that its results are right.
#include <gmock/gmock.h>

#include "graph/partition_steps.h"

namespace hone::impl {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kImage = "x = input shape=1,8,6,6 layout=nhwc\nw = constant shape=8,8,3,3\n";
const std::string kResidualBlock = kImage + R"(
  scale = constant shape=8
  bias = constant shape=8
  mean = constant shape=8
  variance = constant shape=8
  sums = conv x w pad=1
  normed = batch_norm sums scale bias mean variance
  total = add x normed
  y = relu total
  output y layout=nhwc)";

TEST(Partition, FoldsBatchNormResidualAndActivationIntoAConvolution) {
  EXPECT_EQ(steps_of(kResidualBlock), "conv+batch_norm+add+relu");
  EXPECT_THAT(problems_in(kResidualBlock),
              ElementsAre("conv c=8 k=8 in=6x6 filter=3x3 pad=1 beta=1 bias=1 scale=1 act=relu const=b"));
  EXPECT_EQ(steps_of(kResidualBlock, {.fuse = false}), "conv batch_norm add relu");
}

TEST(Partition, KeepsAnIntermediateThatIsAnOutput) {
  EXPECT_EQ(steps_of(kResidualBlock + "\noutput normed layout=nhwc"), "conv+batch_norm add+relu");
}

TEST(Partition, PutsAChainOfActivationsIntoOneEpilogue) {
  EXPECT_THAT(problems_in(kImage + "s = conv x w\nr = relu s\nt = tanh r\noutput t"),
              ElementsAre(HasSubstr("act=relu,tanh")));
}

TEST(Partition, ChangesTheLayoutOnlyAtTheEnds) {
  EXPECT_EQ(steps_of(R"(
    x = input shape=2,8,12,12
    w = constant shape=8,8,3,3
    a = conv x w
    p = max_pool a filter=2 stride=2
    e = exp p
    n = group_norm e groups=2
    b = conv n w
    output b)"),
            "copy conv max_pool exp group_norm conv copy");
}

TEST(Partition, FoldsConstantsAndDropsDeadOperations) {
  const Schedule schedule = schedule_of(R"(
    x = input shape=4,8
    w = constant shape=8,8 dtype=f16
    wide = cast w dtype=f32
    squared = matmul wide wide
    unused = exp x
    y = matmul x squared
    output y)");
  ASSERT_EQ(schedule.steps.size(), 1);
  EXPECT_TRUE(schedule.steps[0].packs_b);
  EXPECT_EQ(schedule.folding.size(), 2);
}

TEST(Partition, WritesNestedConcatenationsInPlace) {
  const std::string dense = kImage + R"(
    wide = constant shape=8,16,1,1
    a = conv x w pad=1
    b = conv a w pad=1
    ab = concat a b axis=1
    c = conv ab wide
    all = concat ab c axis=1
    y = global_average_pool all
    output y)";
  EXPECT_EQ(steps_of(dense), "conv conv conv global_average_pool");
  EXPECT_THAT(problems_in(dense)[2], HasSubstr("lda=24 ldd=24"));
}

TEST(Partition, GrowsAConcatenationThatListsAllItsPartsAgain) {
  EXPECT_EQ(steps_of(kImage + R"(
    a = conv x w
    b = exp a
    ab = concat a b axis=1
    c = sin b
    abc = concat a b c axis=1
    d = cos c
    y = concat a b c d axis=1
    z = reduce_sum ab
    v = reduce_max abc
    output y layout=nhwc
    output z
    output v)"),
            "conv exp sin cos reduce_sum reduce_max");
}

TEST(Partition, FusesAnEpilogueThroughReshapesAndTranspositions) {
  const std::string block = R"(
    x = input shape=2,8,8,8 layout=nhwc
    w = constant shape=8,8
    gamma = constant shape=8,1,1
    pixels = transpose x order=0,2,3,1
    sums = matmul pixels w
    planes = transpose sums order=0,3,1,2
    scaled = mul planes gamma
    y = add scaled x
    output y layout=nhwc)";
  EXPECT_EQ(steps_of(block), "matmul+transpose+mul+add");
  EXPECT_EQ(steps_of(replaced(block, "shape=8,1,1", "shape=8")), "matmul mul+add");
  EXPECT_EQ(steps_of(R"(
    x = input shape=2,5,8
    w = constant shape=8,8
    v = constant shape=8
    sums = matmul x w
    rows = reshape sums shape=10,8
    normed = batch_norm rows v v v v
    tokens = reshape normed shape=2,5,8
    y = add x tokens
    output y)"),
            "matmul+reshape+batch_norm+reshape+add");
}

TEST(Partition, StatesTheAlignmentOfASliceThatTheDeviceWouldNotExpect) {
  const std::string sliced =
      "x = input shape=4,9\nw = constant shape=8,8\ns = slice x axis=1 begin=1\ny = matmul s w\noutput y";
  EXPECT_THAT(problems_in(sliced, {.alignment = 16}), ElementsAre("gemm m=4 n=8 k=8 lda=9 align=4 const=b"));
  EXPECT_THAT(problems_in(sliced), ElementsAre("gemm m=4 n=8 k=8 lda=9 const=b"));
}

TEST(Partition, TurnsNamedSizesIntoTheRangesOfProblems) {
  EXPECT_THAT(problems_in(R"(
    size batch=1..4
    size tokens=2..100
    x = input shape=batch,tokens,16
    w = constant shape=32,16
    t = transpose w
    y = matmul x t
    output y)"),
              ElementsAre("gemm m=2..400 n=32 k=16 b=col const=b"));
}

TEST(Partition, AbsorbsPaddingAndSeesThroughAReshape) {
  const std::string padded = kImage +
                             "p = pad x before=0,0,0,0 after=0,0,1,1\ns = conv p w stride=2\nf = reshape s "
                             "shape=8,9\nr = relu f\ny = reduce_sum r\noutput y";
  EXPECT_EQ(steps_of(padded), "conv+relu reduce_sum");
  EXPECT_THAT(problems_in(padded), ElementsAre(HasSubstr("pad_end=1")));
}

const std::string kNumbers = "x = input shape=5,16\nhalf = literal value=0.5\none = literal value=1\noutput y\n";

TEST(Partition, RecognisesSpelledActivations) {
  const std::string gate = kNumbers + "root = literal value=1.4142135\nu = div x root\ne = erf u\ng = add one e\n";
  EXPECT_EQ(steps_of(gate + "p = mul x g\ny = mul p half"), "gelu");
  EXPECT_EQ(steps_of(gate + "p = mul half x\ny = mul g p"), "gelu");
  EXPECT_EQ(steps_of(gate + "p = mul g half\ny = mul p x"), "gelu");
  EXPECT_EQ(steps_of(replaced(gate, "g = add one e", "near = literal value=1.0000001\ng = add near e") +
                     "p = mul x g\ny = mul p half"),
            "div+erf+add+mul+mul");
  EXPECT_EQ(steps_of(replaced(gate, "1.4142135", "1.414") + "p = mul x g\ny = mul p half"), "div+erf+add+mul+mul");
  EXPECT_EQ(steps_of(kNumbers + R"(
    three = literal value=3
    small = literal value=0.044715
    factor = literal value=0.7978845608
    cube = pow x three
    term = mul cube small
    sum = add x term
    u = mul sum factor
    t = tanh u
    g = add t one
    p = mul x half
    y = mul p g)"),
            "gelu_tanh");
  EXPECT_EQ(steps_of(kNumbers + "s = sigmoid x\ny = mul s x"), "silu");
  EXPECT_EQ(steps_of(kNumbers + "s = hard_sigmoid x\ny = mul x s"), "hard_swish");
  EXPECT_EQ(steps_of(kNumbers + "s = hard_sigmoid:0.2:0.5 x\ny = mul x s"), "hard_sigmoid:0.2:0.5+mul");
}

TEST(Partition, RecognisesSpelledNorms) {
  const std::string norm = kNumbers + R"(
    two = literal value=2
    epsilon = literal value=1e-5
    scale = constant shape=16
    bias = constant shape=16
    mean = reduce_mean x axes=-1 keep=1
    centred = sub x mean
    squares = pow centred two
    variance = reduce_mean squares axes=1 keep=1
    padded = add variance epsilon
    deviation = sqrt padded
    normed = div centred deviation
    scaled = mul normed scale
    y = add scaled bias)";
  EXPECT_EQ(steps_of(norm), "layer_norm+mul+add");
  EXPECT_EQ(steps_of(replaced(norm, "sub x mean", "exp x")), "exp rms_norm+mul+add");
  EXPECT_EQ(steps_of(replaced(norm, "axes=-1", "axes=0")), "reduce_mean sub rms_norm+mul+add");
  EXPECT_EQ(steps_of(R"(
    x = input shape=2,8,3,3 layout=nhwc
    groups = reshape x shape=2,4,-1
    normed = group_norm groups groups=4
    y = reshape normed shape=2,8,3,3
    output y layout=nhwc)"),
            "group_norm");
}

TEST(Partition, DropsAnEmptyPaddingAndTheNeutralVectorsOfAGroupNorm) {
  EXPECT_EQ(steps_of(R"(
    x = input shape=1,8,6
    one = literal value=1
    ones = broadcast one shape=8
    zeros = literal value=0 shape=8
    scale = constant shape=8,1
    padded = pad x before=0,0,0 after=0,0,0
    normed = group_norm padded ones zeros groups=8
    y = mul normed scale
    output y)"),
            "group_norm+mul");
}

TEST(Partition, CutsALongChainIntoMapsThatWorkInOneBuffer) {
  std::string chain = "t0 = input shape=64\noutput t10000\n";
  for (int i = 0; i < 10'000; ++i) chain += "t" + std::to_string(i + 1) + " = sin t" + std::to_string(i) + "\n";
  const Schedule schedule = schedule_of(chain);
  ASSERT_EQ(schedule.steps.size(), ceil_div(10'000, MapStep::kMostInstructions));
  EXPECT_EQ(schedule.steps.front().output.view.buffer, schedule.steps.back().inputs[0].view.buffer);
}

}  // namespace
}  // namespace hone::impl
