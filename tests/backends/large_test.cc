// Tensors of more than 2^31 elements.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <set>

#include "ops/text.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/planted.h"
#include "tune/search/catalogue.h"

namespace hone::impl {
namespace {

// Zeros that take no memory until they are written.
std::shared_ptr<std::byte> untouched(size_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) throw std::bad_alloc();  // NOLINT(performance-no-int-to-ptr)
  return {static_cast<std::byte*>(memory), [bytes](std::byte* start) { munmap(start, bytes); }};
}

// D's elements in their order, from the engine's favourite candidate. Nothing if the engine does not apply.
std::optional<std::vector<float>> result_of(const Engine* engine, const std::string& text) {
  const Problem problem = parse_problem(text);
  const Catalogue catalogue({&engine, 1}, problem, false);
  if (catalogue.list().empty()) return std::nullopt;
  const Built built = catalogue.build(catalogue.list().front());
  const Buffer workspace(host(), built.kernel->workspace_size());
  Launch launch{.workspace = {workspace.data()}};
  std::vector<std::shared_ptr<std::byte>> memory;
  int64_t count = 0;
  for (const int64_t id : used_uids(problem)) {
    launch.tensors[id] = {memory.emplace_back(untouched(tensor_of(problem, id).bytes())).get()};
    for_each_run(tensor_of(problem, id), [&](int64_t offset, int64_t length) {
      std::generate_n(static_cast<float*>(launch.tensors[id].data) + offset, length, [&] { return ++count % 11 - 5; });
    });
  }
  built.kernel->run(launch);
  std::vector<float> d;
  for_each_run(tensor_of(problem, uid::d), [&](int64_t offset, int64_t length) {
    std::copy_n(static_cast<float*>(launch.tensors[uid::d].data) + offset, length, std::back_inserter(d));
  });
  return d;
}

TEST(Offsets, BeyondTwoToThe31GiveTheSameResults) {
  std::set<std::string> compared;
  for (const auto& [text, gaps] : {std::pair{"conv c=32 k=40 in=48x48 filter=3 pad=1", " lda=1000000 ldd=1000000"},
                                   {"conv c=3 k=3 in=48x48 filter=3 pad=1 dir=dgrad", " lda=1000000 ldd=1000000"},
                                   {"conv c=32 k=32 groups=32 in=48x48 filter=3 pad=1", " lda=1000000 ldd=1000000"},
                                   {"conv c=32 k=32 in=48x48 filter=3 pad=1 dir=wgrad", " lda=1000000 ldb=1000000"},
                                   {"gemm m=50 n=50 k=50 a=col", " lda=50000000 ldb=50000000 ldd=50000000"}}) {
    const Tensor d = tensor_of(parse_problem(text), uid::d);
    ASSERT_GT(tensor_of(parse_problem(std::string(text) + gaps), uid::a).bytes(), int64_t{sizeof(float)} * INT32_MAX);
    int engines = 0;
    for (const Engine* engine : host().engines(false).engines) {
      SCOPED_TRACE(engine->info().name + ": " + text);
      const auto dense = result_of(engine, text), spread = result_of(engine, std::string(text) + gaps);
      ASSERT_EQ(spread.has_value(), dense.has_value());
      if (!dense) continue;
      ASSERT_EQ(std::ssize(*dense), d.elements());
      // D starts with values up to 5, so an engine that wrote neither result would agree with itself.
      EXPECT_GT(std::ranges::count_if(*dense, [](float value) { return std::abs(value) > 5.5F; }), d.elements() / 2);
      EXPECT_THAT(*spread, ::testing::Pointwise(::testing::FloatNear(0.1), *dense));
      compared.insert(engine->info().name);
      ++engines;
    }
    EXPECT_GT(engines, 0) << text;
  }
  EXPECT_THAT(compared, ::testing::IsSupersetOf({"implicit", "gemm", "dot", "winograd", "depthwise"}));
}

// The filter moves each channel one pixel up and to the left, so the result is known without a reference.
TEST(Large, AConvolutionOfMoreThanTwoToThe31Elements) {
  constexpr int64_t kSide = 5800, kChannels = 64, kElements = kSide * kSide * kChannels;
  constexpr int64_t kShift = (kSide + 1) * kChannels;
  static_assert(kElements > INT32_MAX);
  const auto context = std::make_shared<Context>("db=none");
  Plan plan =
      planner_for(context, "conv c=64 k=64 in=5800x5800 filter=2 pad=0 pad_end=1 dtype=u8:s8 out=u8 const=b").plan();
  std::vector<uint8_t> x(kElements), w(kChannels * 4 * kChannels), y(kElements);
  for (int64_t i = 0; i < kElements; ++i) x[i] = i % 251;
  for (int64_t k = 0; k < kChannels; ++k) w[(k * 4 + 3) * kChannels + k] = 1;
  const Buffer workspace(*context->device, plan.workspace_size());
  plan.set_constant(uid::b, w.data());
  plan.execute({{{uid::a, x.data(), 0}, {uid::d, y.data(), 0}}}, workspace.data());
  for (int64_t line = 0; line + 1 < kSide; ++line) {
    const auto start = y.begin() + line * kSide * kChannels;
    ASSERT_TRUE(std::equal(start, start + (kSide - 1) * kChannels, x.begin() + (start - y.begin()) + kShift)) << line;
  }
}

}  // namespace
}  // namespace hone::impl
