// Device memory between two guard zones, which show whether a kernel wrote outside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/device.h"

namespace hone::impl {

// Device memory as the host can read and write it: in place, or as a copy.
class HostView {
 public:
  enum Contents { read, unread };
  HostView(const Device& device, Address address, size_t bytes, Contents contents = read);

  std::byte* data() const { return data_; }
  // Makes the host's writes visible to the device.
  void commit() const;

 private:
  const Device* device_;
  Address address_;
  std::vector<std::byte> copy_;
  std::byte* data_;
};

// On all of the host's threads, since the first touch of a large buffer is slow.
void fill_bytes(std::byte* data, size_t bytes, std::byte value, const Device& device);

class Guarded {
 public:
  // The memory starts `misalignment` bytes after an aligned address.
  Guarded(const Device& device, size_t capacity, size_t misalignment = 0);

  Address address() const { return {buffer_.data(), start_}; }
  size_t capacity() const { return capacity_; }
  HostView view() const { return {*device_, address(), size_}; }

  // Sets the size in use, and fills the memory and its guards with `poison`.
  void reset(size_t size, std::byte poison);
  bool guards_intact() const;
  // Changes if the contents do.
  uint64_t checksum() const;

 private:
  static constexpr size_t kGuard = 4096;

  const Device* device_;
  Buffer buffer_;
  size_t start_, capacity_, size_;
  std::byte poison_{};
};

}  // namespace hone::impl
