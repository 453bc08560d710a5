#include <array>

#include "hone/hone.hpp"
#include "hone/listing.hpp"
#include "hone/watch.hpp"
#include "support/expect.h"

namespace hone {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

TEST(TypedProblems, EqualTheirText) {
  EXPECT_EQ(Problem(Conv{.dir = Direction::dgrad,
                         .n = 2,
                         .c = 4,
                         .k = 6,
                         .in = {9, 8},
                         .filter = {3},
                         .stride = {2, 1},
                         .dilation = {1, 2},
                         .pad = {1},
                         .pad_end = {0, 2},
                         .groups = 2,
                         .flip = true,
                         .layout = Layout::nchw,
                         .epilogue = {.alpha = 0.1, .beta = 2, .bias = true, .act = Activation::gelu},
                         .const_b = true})
                .text(),
            Problem("conv dir=dgrad n=2 c=4 k=6 in=9x8 filter=3 stride=2x1 dilation=1x2 pad=1 pad_end=0x2 groups=2 "
                    "flip=1 layout=nchw alpha=0.1 beta=2 bias=1 act=gelu const=b")
                .text());
  EXPECT_EQ(
      Problem(Gemm{.batch = 2,
                   .m = 3,
                   .n = 4,
                   .k = 5,
                   .b = Order::col,
                   .stride_b = 0,
                   .epilogue = {.scale = true, .pre_act = true, .reduce = true},
                   .types = {.a = DataType::u8, .b = DataType::s8, .out = DataType::u8, .zero_a = 3, .out_scale = 2},
                   .storage = {.lda = 8, .align = 16}})
          .text(),
      Problem("gemm batch=2 m=3 n=4 k=5 b=col stride_b=0 scale=1 pre_act=1 reduce=1 dtype=u8:s8 out=u8 zero_a=3 "
              "out_scale=2 lda=8 align=16")
          .text());
  const Problem clipped =
      Gemm{.m = 1, .n = 1, .k = 1, .epilogue = {.act = Activation::clip, .act_parameters = {-2, 0.1}}};
  EXPECT_EQ(clipped.text(), "gemm m=1 n=1 k=1 act=clip:-2:0.1");
  EXPECT_EQ(Problem(clipped.gemm().value()), clipped);
  const Problem chained =
      Gemm{.m = 1,
           .n = 1,
           .k = 1,
           .epilogue = {.act = Activation::silu, .further_acts = {{Activation::clip, {-2, 2}}, {Activation::tanh}}}};
  EXPECT_EQ(chained.text(), "gemm m=1 n=1 k=1 act=silu,clip:-2:2,tanh");
  EXPECT_EQ(Problem(chained.gemm().value()), chained);
  EXPECT_THAT([] { Problem(Gemm{.n = 1, .k = 1}); }, Fails(Status::invalid, "m"));
  EXPECT_EQ(Problem("gemm m=2 n=3 k=1 ldd=5").bytes(uid::d), 32);
}

class CppApi : public ::testing::Test {
 protected:
  void execute(std::initializer_list<Binding> bindings) const { plan.execute({bindings, workspace.data()}); }

  Context context{"db=none"};
  Plan plan{context, "gemm m=2 n=2 k=2 beta=1 bias=1"};
  Buffer workspace{context, plan.workspace_size()};
  std::array<float, 4> a{1, 2, 3, 4}, b{5, 6, 7, 8}, c{100, 200, 300, 400}, d{};
  std::array<float, 2> bias{0.5, -1};
};

TEST_F(CppApi, ExecutesAPackOfPairsOrOfArrays) {
  execute({{uid::a, &a}, {uid::b, &b}, {uid::c, &c}, {uid::d, &d}, {uid::bias, &bias}});
  EXPECT_THAT(d, ElementsAre(119.5, 221, 343.5, 449));
  const std::array uids{uid::a, uid::b, uid::c, uid::d, uid::bias};
  const std::array<void*, 5> pointers{&a, &b, &c, &c, &bias};
  const VariantPack pack(uids, pointers, workspace.data());
  plan.execute(pack);
  EXPECT_EQ(c, d);
  EXPECT_THAT(pack.describe(), ::testing::MatchesRegex("A=0x.* B=0x.* C=0x.* D=0x.* BIAS=0x.* workspace=0x.*"));
  EXPECT_THAT([&] { VariantPack(uids, std::span(pointers).first(4)); }, Fails(Status::invalid, "BIAS (uid 5) has no"));
}

TEST_F(CppApi, BadBindingsAreNamed) {
  const auto with_bias = [&](Binding last) {
    return [=, this] { execute({{uid::a, &a}, {uid::b, &b}, {uid::c, &c}, {uid::d, &d}, last}); };
  };
  EXPECT_THAT([&] { execute({{uid::a, &a}}); }, Fails(Status::invalid, "B (uid 2) is not bound"));
  EXPECT_THAT(with_bias({uid::a, &a}), Fails(Status::invalid, "A (uid 1) is bound twice"));
  EXPECT_THAT(with_bias({42, &a}), Fails(Status::invalid, "uid 42 is bound, but names no tensor"));
  EXPECT_THAT(with_bias({uid::scale, &a}), Fails(Status::invalid, "SCALE (uid 8) is bound, but"));
  EXPECT_THAT(with_bias({uid::bias, nullptr}), Fails(Status::invalid, "BIAS (uid 5) is bound to null"));
  EXPECT_THAT(with_bias({uid::bias, &a, 1}), Fails(Status::invalid, "BIAS (uid 5) is not aligned"));
  EXPECT_THAT(with_bias({uid::bias, &d, 8}), Fails(Status::invalid, "D (uid 4) overlaps BIAS"));
}

TEST_F(CppApi, AnAbsentWorkspaceOrConstantIsNamed) {
  Plan constant(context, "gemm m=2 n=2 k=2 const=b");
  const Buffer room(context, constant.workspace_size());
  const VariantPack pack({{uid::a, &a}, {uid::d, &d}}, room.data());
  EXPECT_THAT([&] { constant.execute(pack); }, Fails(Status::invalid, "B (uid 2) was never set"));
  constant.set_constant(uid::b, &b);
  const VariantPack bare{{uid::a, &a}, {uid::d, &d}};
  EXPECT_THAT([&] { constant.execute(bare); }, Fails(Status::invalid, "the workspace is null"));
  EXPECT_THAT([&] { plan.set_constant(uid::b, &b); }, Fails(Status::invalid, "B (uid 2) is no constant"));
}

TEST_F(CppApi, TensorsMayLieInEachOthersGaps) {
  const Plan slices(context, "gemm m=2 n=2 k=2 lda=4 ldd=4");
  const Buffer room(context, slices.workspace_size());
  std::array<float, 8> both{1, 2, 0, 0, 3, 4, 0, 0};
  slices.execute({{{uid::a, &both}, {uid::b, &b}, {uid::d, &both, 8}}, room.data()});
  EXPECT_THAT(both, ElementsAre(1, 2, 19, 22, 3, 4, 43, 50));
}

TEST_F(CppApi, EveryPlanThatFindReturnsExecutes) {
  const Problem problem = Conv{.c = 16, .k = 16, .in = {8, 8}, .filter = {3}, .const_b = true};
  const std::vector<float> ones(size_t{16} * 16 * 9, 1);
  const auto plain = [](const Candidate& candidate) { return candidate.notes.empty(); };
  Ranking ranking = find(context, problem, {.accept = plain});
  EXPECT_GT(ranking.plans.size(), 1);
  EXPECT_TRUE(ranking.failures.empty());
  EXPECT_TRUE(std::ranges::is_sorted(ranking.plans, {}, &Plan::seconds));
  for (Plan& each : ranking.plans) {
    std::vector<float> y(size_t{6} * 6 * 16);
    const Buffer room(context, each.workspace_size());
    each.set_constant(uid::b, ones.data());
    each.execute({{{uid::a, ones.data()}, {uid::d, y.data()}}, room.data()});
    EXPECT_THAT(y, Each(144)) << each.tag();
    EXPECT_THAT(each.tag(), ::testing::Not(HasSubstr("winograd")));
  }
}

TEST_F(CppApi, FindOnTheCallersTensorsRestoresC) {
  const VariantPack apart{{uid::a, &a}, {uid::b, &b}, {uid::c, &c}, {uid::d, &d}, {uid::bias, &bias}};
  find(context, "gemm m=2 n=2 k=2 beta=1 bias=1", {.time_on = &apart});
  EXPECT_THAT(d, ElementsAre(119.5, 221, 343.5, 449));
  const VariantPack aliased{{uid::a, &a}, {uid::b, &b}, {uid::c, &c}, {uid::d, &c}, {uid::bias, &bias}};
  find(context, "gemm m=2 n=2 k=2 beta=1 bias=1", {.time_on = &aliased});
  EXPECT_THAT(c, ElementsAre(100, 200, 300, 400));
}

TEST_F(CppApi, PlansOfLikeSizesShareAConstantOnlyIfItIsEqual) {
  const std::string layer = "conv c=32 k=32 filter=3 pad=1 const=b in=";
  Plan first(context, layer + "16x16"), second(context, layer + "20x24", "", first);
  std::vector<float> weights(size_t{32} * 32 * 9, 1);
  EXPECT_THAT([&] { second.share_constant(first); }, Fails(Status::invalid, "the other's must be set"));
  first.set_constant(uid::b, weights.data());
  second.set_constant(uid::b, weights.data());
  EXPECT_TRUE(second.share_constant(first));
  EXPECT_GE(second.constant_size(), weights.size() * sizeof(float));
  weights.back() = 2;
  first.set_constant(uid::b, weights.data());
  EXPECT_FALSE(second.share_constant(first));
}

TEST_F(CppApi, AWatchStopsSearchesWhileItLives) {
  const auto source = [&] { return Plan(context, "gemm m=8 n=8 k=8", "mode=tune max_plans=2").describe(); };
  {
    const Watch watch([] { return true; });
    EXPECT_THAT(source(), HasSubstr("source=heuristic"));
    hone_context* in_c = nullptr;
    hone_plan* plan = nullptr;
    ASSERT_EQ(hone_context_create("db=none mode=tune", &in_c), HONE_OK);
    EXPECT_EQ(hone_plan_create(in_c, "gemm m=8 n=8 k=8", nullptr, &plan), HONE_OK);
    EXPECT_THAT(hone_plan_describe(plan), HasSubstr("source=heuristic"));
    hone_plan_destroy(plan);
    hone_context_destroy(in_c);
  }
  EXPECT_THAT(source(), HasSubstr("source=tuned"));
}

TEST_F(CppApi, AListingFindsWhatWasWrittenEvenAHashOfZero) {
  const TemporaryFolder folder;
  const auto first = ResultListing::key("gemm m=2 n=2 k=2", &a, &b, &c);
  const auto second = ResultListing::key("gemm m=2 n=2 k=2", &b, &a, &c);
  ResultListing one(folder / "results.txt"), other(folder / "results.txt");
  EXPECT_FALSE(one.find(first));
  one.append(first, 0);
  other.append(second, ResultListing::hash_of_result("gemm m=2 n=2 k=2", &d));
  one.write();
  other.write();
  const ResultListing again(folder / "results.txt");
  EXPECT_EQ(again.size(), 2);
  EXPECT_EQ(again.find(first), 0);
  EXPECT_EQ(again.find(second), 0xECBB4B55);  // The CRC-32 of sixteen zero bytes.
}

}  // namespace
}  // namespace hone
