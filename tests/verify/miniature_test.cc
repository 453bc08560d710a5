#include "verify/miniature.h"

#include <algorithm>
#include <cstring>
#include <set>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"
#include "verify/compare.h"
#include "verify/reference.h"
#include "verify/test_data.h"

namespace hone::impl {
namespace {

using Tensors = UidMap<std::vector<std::byte>>;

struct Repeated {
  Repeated(const Problem& problem, int order) : miniature(problem, order), data(problem, DataKind::whole) {
    for (const int64_t id : used_uids(problem)) {
      large[id].resize(tensor_of(problem, id).bytes());
      small[id].resize(tensor_of(miniature.problem(), id).bytes());
      if (is_output(id)) continue;
      data.fill(miniature.problem(), id, small[id].data(), host());
      miniature.expand(id, small[id].data(), large[id].data(), host());
    }
  }

  const Miniature miniature;
  const TestData data;
  Tensors small, large;
};

void compute_reference_in(const Problem& problem, Tensors& tensors) {
  HostTensors pointers{};
  for (const int64_t id : used_uids(problem)) pointers[id] = tensors[id].data();
  compute_reference(problem, pointers, host());
}

TEST(Miniature, GivesWhatTheWholeReferenceGives) {
  RandomProblems problems(21);
  int shrunk = 0;
  for (int i = 0; i < 150; ++i) {
    const Problem problem = problems.next(true);
    if (!Miniature::exists_for(problem)) continue;
    Repeated repeated(problem, i % 4);
    compute_reference_in(problem, repeated.large);
    compute_reference_in(repeated.miniature.problem(), repeated.small);
    for (const int64_t id : used_uids(problem)) {
      if (!is_output(id)) continue;
      std::vector<std::byte> expanded(repeated.large[id].size());
      repeated.miniature.expand(id, repeated.small[id].data(), expanded.data(), host());
      const Match match = repeated.data.exact() ? Match::exact : Match::bounded;
      EXPECT_EQ(Criteria(problem, id, match, repeated.data.magnitude())
                    .judge(expanded.data(), repeated.large[id].data(), host())
                    .fault,
                "")
          << canonical_text(problem);
    }
    shrunk += repeated.miniature.problem().flops() < problem.flops() / 2 ? 1 : 0;
  }
  EXPECT_GT(shrunk, 40);
}

TEST(Miniature, NoTwoRowsAreAlikeInBothOrders) {
  constexpr size_t kRowBytes = 64 * sizeof(float);
  for (const int rows : {2, 5, 32, 49, 1000}) {
    const Problem problem = parse_problem("gemm n=1 k=64 m=" + std::to_string(rows));
    const Repeated first(problem, 0), second(problem, 1);
    std::set<std::vector<std::byte>> pairs;
    for (int row = 0; row < rows; ++row) {
      std::vector<std::byte> both(2 * kRowBytes);
      std::memcpy(both.data(), &first.large[uid::a][row * kRowBytes], kRowBytes);
      std::memcpy(&both[kRowBytes], &second.large[uid::a][row * kRowBytes], kRowBytes);
      pairs.insert(both);
    }
    EXPECT_EQ(pairs.size(), rows);
  }
}

TEST(Miniature, CatchesOneWrongElementOrOneRowTakenForAnother) {
  constexpr int64_t kSide = 1024, kPeriod = 37;
  const std::string problem = "gemm m=1024 n=1024 k=1024";
  ASSERT_TRUE(Miniature::is_worthwhile(parse_problem(problem)));
  ASSERT_EQ(Miniature(parse_problem(problem), 0).problem().gemm.m, kPeriod);
  const auto damaged = [](const std::function<void(float*)>& damage) -> Behaviour {
    return [=](const Kernel& real, const Launch& launch) {
      real.run(launch);
      damage(reinterpret_cast<float*>(launch.tensors[uid::d].pointer()));
    };
  };
  const auto context =
      planted_context({{"element", {1}, damaged([](float* d) { d[kSide * kSide - 700] += 1; })},
                       {"row", {1}, damaged([](float* d) { std::copy_n(d, kSide, d + kPeriod * kSide); })},
                       {"sound", {1}}});
  const std::vector<Measurement> results = planner_for(context, problem, "sampling=once").find();
  ASSERT_EQ(results.size(), 3);
  for (const Measurement& result : results)
    EXPECT_EQ(result.outcome, result.tag == "sound" ? Outcome::ok : Outcome::wrong) << result.tag;
}

}  // namespace
}  // namespace hone::impl
