// zlib's CRC-32.
#pragma once

#include <zlib.h>

#include <cstddef>
#include <cstdint>

namespace hone::impl {

// `before` is the result for the bytes that came earlier.
inline uint32_t crc32_of(const void* data, size_t bytes, uint32_t before = 0) {
  return bytes == 0 ? before : static_cast<uint32_t>(crc32_z(before, static_cast<const Bytef*>(data), bytes));
}

}  // namespace hone::impl
