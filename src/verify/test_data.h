// The inputs on which kernels are checked. Each operation makes its own.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "engine/device.h"
#include "ops/operation.h"
#include "verify/host_threads.h"

namespace hone::impl {

class TestData {
 public:
  // Change it with any change to the whole numbers that fill() writes, whose results most stored hashes describe. A
  // stale hash only costs a run of the reference, which then replaces it.
  static constexpr int kVersion = 1;

  static bool suits(const Problem& problem, DataKind kind) { return definition_of(problem).suits(problem, kind); }

  TestData(Problem problem, DataKind kind)
      : problem_(std::move(problem)), inputs_(definition_of(problem_).test_inputs(problem_, kind)) {}

  // These are as TestInputs describes them.
  void fill(int64_t uid, std::byte* data, const Device& device) const { fill(problem_, uid, data, device); }
  void fill(const Problem& sized, int64_t uid, std::byte* data, const Device& device) const {
    inputs_->fill(sized, uid, data, host_threads_of(device));
  }
  bool exact() const { return inputs_->exact(); }
  double magnitude() const { return inputs_->magnitude(); }

 private:
  const Problem problem_;
  const std::shared_ptr<const TestInputs> inputs_;
};

}  // namespace hone::impl
