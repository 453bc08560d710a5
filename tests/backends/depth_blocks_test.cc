// The values of the dense engines' `depth` knob follow the caches, and stored tags do not depend on them.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "backends/cpu/cpu_device.h"
#include "backends/cpu/engines/dense/blocking.h"
#include "ops/text.h"

namespace hone::impl::cpu {
namespace {

struct GemmFamily {
  GemmFamily(int64_t l2, const std::string& text) {
    device = make_device({.model = "", .isa = available_isas().front(), .l2 = l2});
    for (const Engine* engine : device->engines(false).engines) {
      if (engine->info().name == "gemm") family = engine->family(parse_problem(text));
    }
  }

  std::vector<int64_t> depths() const { return family->space().knobs()[kKc].values; }

  std::unique_ptr<Device> device;
  std::unique_ptr<Family> family;
};

TEST(DepthBlocks, GrowUntilAPanelFillsTheCache) {
  const int64_t lanes =
      microkernel_set(MicrokernelKind::outer_product, Arithmetic::f32, available_isas().front()).lanes;
  const auto depths = [&](int64_t l2_words, int64_t vectors) {
    return GemmFamily(l2_words * lanes * kFloat, fmt::format("gemm m=99 n={} k=50000 const=b", vectors * lanes))
        .depths();
  };
  EXPECT_EQ(depths(4096, 4), (std::vector<int64_t>{256, 512, 1024}));
  EXPECT_EQ(depths(4096, 1), (std::vector<int64_t>{256, 512, 1024, 2048, 4096}));
  EXPECT_EQ(depths(8192, 9), (std::vector<int64_t>{256, 512, 1024, 2048}));
}

TEST(DepthBlocks, StoredTagsMeanTheSameWithAnyCache) {
  for (const int64_t l2 : {16 << 10, 512 << 10, 4 << 20}) {
    // Tags leave out a knob that has one value, and stores have such tags for sums of up to 319 words.
    EXPECT_EQ(GemmFamily(l2, "gemm m=1 n=1 k=319 const=b").depths(), std::vector<int64_t>{319});
    EXPECT_EQ(GemmFamily(l2, "gemm m=1 n=1 k=320 const=b").depths(), (std::vector<int64_t>{256, 320}));
    const GemmFamily deep(l2, "gemm m=1 n=1 k=9216 const=b");
    for (const int64_t kc : {2304, 4608}) {
      const std::optional<Config> config = deep.family->space().parse(fmt::format("gemm:depth={}", kc));
      ASSERT_TRUE(config);
      EXPECT_NE(deep.family->constant_format(*config).find(fmt::format(":{}x", kc)), std::string::npos);
    }
  }
}

}  // namespace
}  // namespace hone::impl::cpu
