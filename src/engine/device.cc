#include "engine/device.h"

#include <cstring>

#include <algorithm>

#include "base/fail.h"

namespace hone::impl {

std::unique_ptr<Kernel> Device::build(const Primitive& /*primitive*/) const {
  fail(Status::unsupported, "this device runs only convolutions and products");
}

int64_t alignment_of(const Problem& problem, int64_t id, const Device& device) {
  const int64_t part = bytes_of(info(tensor_of(problem, id).type).part, 1);
  return std::max(part, problem.align != 0 ? problem.align : device.default_alignment());
}

void require_memory(const Device& device, int64_t bytes, std::string_view purpose) {
  if (size_t(bytes) <= device.memory_size()) return;
  fail(Status::out_of_memory, "the problem is too large: {} takes {:.4g} GB, and the device has {:.4g} GB", purpose,
       double(bytes) / 1e9, double(device.memory_size()) / 1e9);
}

void require_buffer(const Device& device, int64_t bytes, std::string_view purpose) {
  if (size_t(bytes) <= device.largest_buffer()) return;
  fail(Status::out_of_memory, "{} is too large: it takes {} bytes, and the device's largest buffer has {}", purpose,
       bytes, device.largest_buffer());
}

Buffer pack_constant(const Device& device, const Kernel& kernel, int64_t id, const void* given) {
  Buffer packed(device, kernel.constant_size(id));
  if (device.shares_host_memory()) {
    // Gaps are zeroed, so that equal constants pack to equal bytes.
    // That is also the first touch of the pages, which takes longer than packing, so the threads share it.
    constexpr int64_t kHugePage = 2 << 20, kLeastPiece = 64 << 10;
    const auto bytes = int64_t(packed.size());
    const int64_t piece = bytes < kHugePage ? kLeastPiece : kHugePage;
    device.host_parallel(ceil_div(bytes, piece), [&](int64_t index) {
      const Range part = block_of(bytes, piece, index);
      std::memset(static_cast<std::byte*>(packed.data()) + part.begin, 0, part.size());
    });
    kernel.pack_constant(id, given, packed.data());
  } else {
    std::vector<std::byte> staged(packed.size());
    kernel.pack_constant(id, given, staged.data());
    device.upload({packed.data()}, staged.data(), staged.size());
  }
  return packed;
}

}  // namespace hone::impl
