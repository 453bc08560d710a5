// A fixture for tests that run on every kind of GPU back end.
#pragma once

#include <memory>
#include <string>

#include "plan/context.h"
#include "support/conformance.h"
#include "support/expect.h"

namespace hone::impl {

// The parameter is Opencl (the first device), Oclgrind, CudaModel or CudaGpu. Only the last may be absent.
class OnGpu : public ::testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> targets() {
#ifdef MOCK_CUDA_FOLDER
    return {"Opencl", "Oclgrind", "CudaModel", "CudaGpu"};
#else
    return {"Opencl", "Oclgrind"};
#endif
  }
  static std::string name_of(const ::testing::TestParamInfo<std::string>& target) { return target.param; }

 protected:
  void SetUp() override {
    // Oclgrind and the model of CUDA report races and overruns there.
    ::testing::internal::CaptureStderr();
    try {
      context_ = std::make_shared<Context>("db=none " + device_options());
    } catch (const Error& error) {
      ASSERT_EQ(GetParam(), "CudaGpu") << error.what();
      GTEST_SKIP() << "there is no GPU: " << error.what();
    }
  }

  void TearDown() override {
    const std::string complaints = ::testing::internal::GetCapturedStderr();
    if (is_simulated()) {
      EXPECT_EQ(complaints, "");
    }
  }

  static std::string device_options() {
#ifdef MOCK_CUDA_FOLDER
    if (GetParam() == "CudaModel") return "device=cuda cuda_libraries=" + as_word(MOCK_CUDA_FOLDER);
#endif
    if (GetParam() == "Oclgrind") return "device=opencl opencl_library=" + as_word(HONE_OCLGRIND);
    return GetParam() == "Opencl" ? "device=opencl" : "device=cuda";
  }

  static bool is_simulated() { return GetParam() == "Oclgrind" || GetParam() == "CudaModel"; }
  // PoCL and the model of CUDA are slow to compile, so they get only some cases unless HONE_TEST_ROUNDS is above 1.
  static bool is_sampled() { return (GetParam() == "Opencl" || GetParam() == "CudaModel") && random_count(1) <= 1; }
  const Device& device() const { return *context_->device; }

  const Variable races_{"OCLGRIND_DATA_RACES", "1"}, errors_{"OCLGRIND_MAX_ERRORS", "3"};
  std::shared_ptr<Context> context_;
};

}  // namespace hone::impl
