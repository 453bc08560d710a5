// The portable kernels in a simulator that reports the races and overruns which PoCL hides. It calls itself a GPU.
#include <fstream>

#include "backends/opencl/opencl_device.h"
#include "backends/opencl/session.h"
#include "ops/text.h"
#include "support/checks_in_place.h"
#include "support/conformance.h"
#include "support/expect.h"
#include "support/gpu_cases.h"
#include "tune/search/catalogue.h"

namespace hone::impl {
namespace {

using ::testing::HasSubstr;

class Oclgrind : public ::testing::Test {
 protected:
  Oclgrind()
      : races_("OCLGRIND_DATA_RACES", "1"),
        errors_("OCLGRIND_MAX_ERRORS", "3"),
        conformance_(opencl::make_device(HONE_OCLGRIND, 0, nullptr, nullptr)) {}

  static std::string complaints_during(const std::function<void()>& action) {
    ::testing::internal::CaptureStderr();
    try {
      action();
    } catch (const std::exception& error) {
      ADD_FAILURE() << error.what();
    }
    return ::testing::internal::GetCapturedStderr();
  }

  const Variable races_, errors_;
  Conformance conformance_;
};

TEST_F(Oclgrind, ReportsAPlantedRaceAndOverrun) {
  const opencl::Session& session = opencl::session_of(conformance_.device());
  const Buffer memory(conformance_.device(), 16);
  const auto run = [&](const std::string& body) {
    return complaints_during([&] {
      const auto compiled =
          session.compile("kernel void k(global int* x) { int i = get_global_id(0); " + body + " }", "k", "");
      void* handle = memory.data();
      opencl::check(session.api.clSetKernelArg(compiled.kernel.get(), 0, sizeof handle, &handle), "clSetKernelArg");
      session.time([&] { session.enqueue(compiled.kernel.get(), {2, 1, 1}, {2, 1, 1}, nullptr); });
    });
  };
  EXPECT_EQ(run("x[i] = i;"), "");
  EXPECT_THAT(run("x[0] = i;"), HasSubstr("data race"));
  EXPECT_THAT(run("x[4 * i] = i;"), HasSubstr("Invalid write"));
}

TEST_F(Oclgrind, EveryEngine) {
  for (const char* text : kGpuCases)
    EXPECT_EQ(complaints_during([&] { conformance_.check(parse_problem(text), 1); }), "") << text;
  conformance_.expect_every_engine_checked();
}

TEST_F(Oclgrind, RandomProblems) {
  RandomProblems problems(5, 3e4);
  for (int i = 0; i < random_count(40); ++i) {
    const Problem problem = problems.next(true);
    EXPECT_EQ(complaints_during([&] { conformance_.check(problem, 1, false); }), "") << canonical_text(problem);
  }
}

TEST_F(Oclgrind, ChunksAreAlignedAndInsideTheirTensors) {
  for (const auto& each : kChunkCases)
    EXPECT_EQ(complaints_during([&] { conformance_.check_tag(each[0], each[1]); }), "") << each[0];
}

TEST_F(Oclgrind, PreparingAKernelWithBarriersTouchesNoTensor) {
  const Problem problem = parse_problem("gemm m=4 n=16 k=256 beta=1");
  const Catalogue catalogue(conformance_.device().engines(false).engines, problem, false);
  for (const char* tag :
       {"gemm:items=64,rows=1,width=1,vectors=1,depth=8,split=1,b=direct", "dot:items=32,rows=1,columns=1,split=1"}) {
    const Built built = catalogue.build(catalogue.find(tag).value());
    EXPECT_EQ(complaints_during([&] { built.kernel->prepare(); }), "") << tag;
  }
}

TEST_F(Oclgrind, WorkItemsBeyondASmallBlockReadNothing) {
  for (const char* text :
       {"conv c=8 k=16 in=6x6 filter=3x3 layout=nchw", "conv c=8 k=2 in=14x14 filter=3x3 layout=nchw"}) {
    const auto check = [&] {
      conformance_.check_tag(text, "implicit:items=128,rows=1,width=1,vectors=1,depth=8,split=1,b=direct");
    };
    EXPECT_EQ(complaints_during(check), "") << text;
  }
}

TEST_F(Oclgrind, MemoryKernels) {
  EXPECT_EQ(complaints_during([&] { expect_memory_kernels_right(conformance_.device()); }), "");
}

}  // namespace
}  // namespace hone::impl
