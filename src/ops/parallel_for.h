// How the references and the test data use the host's threads without knowing of a device.
#pragma once

#include <cstdint>
#include <functional>

namespace hone::impl {

// Runs task(0) to task(count - 1), on any threads.
using ParallelFor = std::function<void(int64_t count, const std::function<void(int64_t)>& task)>;

}  // namespace hone::impl
