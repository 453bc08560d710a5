// Device memory between two guard zones, which show whether a kernel wrote outside it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>

#include "engine/device.h"

namespace hone::impl {

// Host memory that is not initialised. A large block is on huge pages, as its first touch would otherwise take longest.
class HostBytes {
 public:
  HostBytes() = default;
  explicit HostBytes(size_t bytes);

  std::byte* data() const { return memory_.get(); }

 private:
  struct Free {
    void operator()(std::byte* memory) const { std::free(memory); }
  };
  std::unique_ptr<std::byte, Free> memory_;
};

// Device memory as the host can read and write it: in place, or as a copy.
class HostView {
 public:
  enum Contents { read, unread };
  HostView(const Device& device, Address address, size_t bytes, Contents contents = read);

  std::byte* data() const { return copy_.data() != nullptr ? copy_.data() : address_.pointer(); }
  // Makes the host's writes visible to the device.
  void commit() const;

 private:
  const Device* device_;
  Address address_;
  size_t bytes_;
  HostBytes copy_;
};

// On all of the host's threads, since the first touch of a large buffer is slow.
void fill_bytes(std::byte* data, size_t bytes, std::byte value, const Device& device);
// As MemoryKernels::checksum(), on the host's threads.
uint64_t checksum_of(const std::byte* data, size_t bytes, const Device& device);

class Guarded {
 public:
  // The memory starts `misalignment` bytes after an aligned address.
  Guarded(const Device& device, size_t capacity, size_t misalignment = 0);

  Address address() const { return {buffer_.data(), start_}; }
  size_t capacity() const { return capacity_; }
  HostView view() const { return {*device_, address(), size_}; }

  // Sets the size in use, and fills the memory and its guards with `poison`.
  void reset(size_t size, std::byte poison);
  // Resets it to its capacity, lets `write` fill it in on the host, and returns its checksum. It launches no kernel, so
  // it does not need the device lock.
  uint64_t assign(std::byte poison, const std::function<void(std::byte*)>& write);
  // The other must have the size in use of this one.
  void copy_from(const Guarded& other) const;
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
