// Stand-ins for NVIDIA's driver, NVRTC, cuDNN and cuBLASLt, in one library. They check what they are given as the
// manuals say, and compute on the host. Work waits in its stream until something waits for it, as on a GPU.
//
// $MOCK_CUDA_FAIL names a function that is to fail, and $MOCK_CUDA_MEMORY the bytes that the device has.
// $MOCK_CUDA_DRIVER is the driver's version, and $MOCK_CUDA_CAPABILITY the device's.
// $MOCK_CUDA_UNITS is the number of its multiprocessors.
// $MOCK_CUDA_THREADS is the most threads for which any kernel has registers.
#pragma once

#include <cuda.h>

#include <atomic>
#include <bit>
#include <cstdlib>
#include <functional>
#include <string>
#include <string_view>

#include "graph/types.h"

namespace mock {

inline bool fails(std::string_view function) {
  const char* name = std::getenv("MOCK_CUDA_FAIL");
  return name != nullptr && function == name;
}

inline int64_t setting(const char* variable, int64_t otherwise) {
  const char* given = std::getenv(variable);
  return given != nullptr ? std::stoll(given) : otherwise;
}

// A base of every object that a caller must destroy. mock_live_objects() counts them.
struct Counted {
  static inline std::atomic<int> live = 0;
  Counted() { ++live; }
  Counted(const Counted& /*other*/) { ++live; }
  ~Counted() { --live; }
};

bool has_context();
bool is_device_memory(const void* start, size_t bytes);
// `work` returns false for a fault, which the next wait reports.
CUresult enqueue(CUstream stream, std::function<bool()> work);

// Elements of device memory, as doubles.
struct Array {
  hone::impl::Type type;
  void* data;

  double get(int64_t index) const { return load_part(type, data, index); }
  void set(int64_t index, double value) const { store_part(type, data, index, value); }
  bool holds(int64_t count, int64_t alignment) const {
    return is_device_memory(data, bytes_of(type, count)) && reinterpret_cast<uintptr_t>(data) % alignment == 0;
  }
};

// What is left of a float on a tensor core.
inline double as_tf32(double value) {
  if (value != value) return value;
  return std::bit_cast<float>((std::bit_cast<uint32_t>(float(value)) + 0x1000U) & ~0x1FFFU);
}

}  // namespace mock
