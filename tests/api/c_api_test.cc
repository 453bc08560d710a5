

#include <array>
#include <thread>

#include "hone/hone.h"
#include "support/expect.h"

namespace hone {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

// A product of ones, large enough to be shared between threads.
class CApi : public ::testing::Test {
 protected:
  static constexpr size_t kSide = 192;

  void SetUp() override {
    ASSERT_EQ(hone_context_create("db=none threads=2", &context), HONE_OK);
    ASSERT_EQ(hone_plan_create(context, "gemm m=192 n=192 k=192 const=b", nullptr, &plan), HONE_OK);
    ASSERT_EQ(hone_plan_set_constant(plan, HONE_UID_B, ones.data()), HONE_OK);
    ASSERT_EQ(hone_malloc(context, hone_plan_workspace_size(plan), &workspace), HONE_OK);
  }

  void TearDown() override {
    hone_free(context, workspace);
    hone_context_destroy(context);  // The plan may outlive it.
    hone_plan_destroy(plan);
  }

  std::vector<float> product(void* own_workspace, hone_parallel_for* queue = nullptr) {
    std::vector<float> d(ones.size());
    const std::array<hone_binding, 2> pack{{{HONE_UID_A, ones.data(), 0}, {HONE_UID_D, d.data(), 0}}};
    EXPECT_EQ(hone_plan_execute_on(plan, pack.data(), pack.size(), own_workspace, queue), HONE_OK);
    return d;
  }

  std::vector<float> ones = std::vector<float>(kSide * kSide, 1);
  hone_context* context = nullptr;
  hone_plan* plan = nullptr;
  void* workspace = nullptr;
};

TEST_F(CApi, AConstantIsCopiedAndMayBeSetAgain) {
  EXPECT_THAT(hone_plan_describe(plan), HasSubstr(" source=heuristic"));
  EXPECT_THAT(product(workspace), Each(kSide));
  ASSERT_EQ(hone_plan_set_constant(plan, HONE_UID_B, std::vector<float>(ones.size(), 2).data()), HONE_OK);
  EXPECT_THAT(product(workspace), Each(2 * kSide));
}

TEST_F(CApi, CopiesToAndFromAlignedMemory) {
  void* memory = nullptr;
  ASSERT_EQ(hone_malloc(context, 4, &memory), HONE_OK);
  EXPECT_EQ(reinterpret_cast<uintptr_t>(memory) % 256, 0);
  float back = 0;
  EXPECT_EQ(hone_upload(context, memory, ones.data(), 4), HONE_OK);
  EXPECT_EQ(hone_download(context, &back, memory, 4), HONE_OK);
  EXPECT_EQ(back, 1);
  hone_free(context, memory);
  EXPECT_EQ(hone_malloc(context, SIZE_MAX, &memory), HONE_OUT_OF_MEMORY);
}

TEST_F(CApi, ThreadsShareAPlan) {
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      void* own = nullptr;
      ASSERT_EQ(hone_malloc(context, hone_plan_workspace_size(plan), &own), HONE_OK);
      for (int i = 0; i < 10; ++i) EXPECT_EQ(product(own), std::vector<float>(ones.size(), kSide));
      hone_free(context, own);
    });
  }
}

TEST_F(CApi, RunsOnTheCallersParallelFor) {
  int64_t tasks = 0;
  hone_parallel_for serial{[](void* self, int64_t count, void (*task)(void*, int64_t), void* data) {
                             *static_cast<int64_t*>(self) += count;
                             for (int64_t i = 0; i < count; ++i) task(data, i);
                           },
                           &tasks};
  EXPECT_THAT(product(workspace, &serial), Each(kSide));
  EXPECT_GT(tasks, 1);
}

TEST_F(CApi, TellsInvalidFromUnsupported) {
  hone_plan* refused = plan;
  EXPECT_EQ(hone_plan_create(context, "gemm m=1 n=1", nullptr, &refused), HONE_INVALID);
  EXPECT_EQ(refused, nullptr);
  EXPECT_STREQ(hone_last_error(), "gemm needs the key 'k'");
  std::jthread([] { EXPECT_STREQ(hone_last_error(), ""); }).join();
  EXPECT_EQ(hone_plan_create(context, "gemm m=1 n=1 k=1", "engines=depthwise", &refused), HONE_UNSUPPORTED);
  EXPECT_EQ(hone_plan_create(context, "gemm m=1 n=1 k=1", "mode=frozen", &refused), HONE_NO_PLAN);
}

TEST_F(CApi, NullArgumentsAreErrors) {
  hone_plan* made = nullptr;
  EXPECT_EQ(hone_context_create(nullptr, nullptr), HONE_INVALID);
  EXPECT_EQ(hone_plan_create(nullptr, "gemm m=1 n=1 k=1", nullptr, &made), HONE_INVALID);
  EXPECT_EQ(hone_plan_create(context, nullptr, nullptr, &made), HONE_INVALID);
  EXPECT_EQ(hone_plan_execute(plan, nullptr, 2, workspace), HONE_INVALID);
  EXPECT_EQ(hone_plan_set_constant(plan, HONE_UID_B, nullptr), HONE_INVALID);
  hone_plan_destroy(nullptr);
  hone_context_destroy(nullptr);
}

TEST_F(CApi, WarningsGoToTheCallback) {
  std::vector<std::string> lines;
  hone_set_log_callback(
      [](void* user, int is_warning, const char* message) {
        if (is_warning != 0) static_cast<std::vector<std::string>*>(user)->emplace_back(message);
      },
      &lines);
  hone_context* unwritable = nullptr;
  hone_plan* made = nullptr;
  EXPECT_EQ(hone_context_create("db=/dev/null/plans.db", &unwritable), HONE_OK);
  EXPECT_EQ(hone_plan_create(unwritable, "gemm m=1 n=1 k=1", "mode=tune", &made), HONE_OK);
  hone_set_log_callback(nullptr, nullptr);
  hone_plan_destroy(made);
  hone_context_destroy(unwritable);
  EXPECT_THAT(lines, ElementsAre(HasSubstr("/dev/null/plans.db cannot be written")));
}

}  // namespace
}  // namespace hone
