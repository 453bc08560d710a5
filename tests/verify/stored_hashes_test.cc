// Stores hold hashes of the reference's outputs. If this test fails, the test data or the reference has changed, and
// TestData::kVersion must change with it.
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "verify/trial.h"

namespace hone::impl {
namespace {

struct RecordedHashes final : Cache {
  std::optional<std::string> get(std::string_view /*kind*/, std::string_view /*key*/) override { return std::nullopt; }
  void put(std::string_view /*kind*/, std::string_view key, std::string_view value) override {
    by_key.emplace(key, value);
  }

  std::map<std::string, std::string> by_key;
};

struct IdleKernel final : PlainConstantKernel {
  using PlainConstantKernel::PlainConstantKernel;
  size_t workspace_size() const override { return 0; }
  void run(const Launch& /*launch*/) const override {}
};

TEST(StoredHashes, AreThoseOfEarlierBuilds) {
  const std::map<std::string, std::string> expected{
      {"gemm batch=2 m=5 n=6 k=7 a=col ldd=9 beta=2 bias=1 pre_act=1 data=1.1", "2c584f09"},
      {"gemm m=9 n=8 k=33 dtype=u8:s8 zero_a=3 const=b data=1.1", "7f7b4d9a"},
      {"gemm m=1024 n=1024 k=1024 data=1.1.repeated", "6cb6e41b"},
      {"conv n=2 c=4 k=6 in=7x6 filter=3x3 pad=1 groups=2 act=relu data=1.1", "3772037b"},
      {"conv dir=dgrad c=3 k=5 in=9 filter=3 stride=2 layout=nchw data=1.1", "0d41fe39"},
      {"conv dir=wgrad n=3 c=2 k=3 in=4x5 filter=2x2 data=1.1", "86b33282"},
      {"conv n=8 c=64 k=64 in=56x56 filter=3x3 data=1.1.repeated", "35c19ca4"}};
  RecordedHashes hashes;
  Guarded workspace(host(), 0);
  for (const auto& [key, hash] : expected) {
    const Problem problem = parse_problem(key.substr(0, key.find(" data=")));
    Trial trial(host(), problem, DataKind::whole, &hashes);
    EXPECT_FALSE(trial.judge(IdleKernel(tensor_of(problem, uid::b).bytes()), Match::exact, workspace).right()) << key;
  }
  EXPECT_EQ(hashes.by_key, expected);
}

}  // namespace
}  // namespace hone::impl
