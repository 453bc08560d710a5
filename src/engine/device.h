// A place where problems run. It owns memory, a queue or thread pool, a clock and a fingerprint.
//
// A new kind of device implements this class and Engine, and is opened in plan/context.cc.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "engine/engine_set.h"

namespace hone::impl {

// All device memory that hone allocates, and every workspace, is aligned to this many bytes.
constexpr size_t kAlignment = kLargestAlign;

// Where an Address lies. Those of different allocations never overlap.
struct Place {
  const void* allocation = nullptr;  // Null where all memory has one range of numbers.
  uint64_t number = 0;
  uint64_t room = UINT64_MAX;  // The bytes from there on, if that is known.

  bool operator==(const Place& other) const { return allocation == other.allocation && number == other.number; }
};

struct Primitive;

// Every method may be called from several threads at once.
class Device {
 public:
  virtual ~Device() = default;

  // All that can change which candidate wins, threads aside: model, instruction set, driver.
  virtual std::string fingerprint() const = 0;
  // Of the host, on which kernels run; 0 for an accelerator.
  virtual int threads() const = 0;
  bool is_accelerator() const { return threads() == 0; }
  // Whether its fastest products of 8 bits take activations of u8 or of s8.
  virtual Type byte_type() const { return Type::u8; }
  // The stream or command queue on which it works; null on the CPU.
  virtual void* queue() const { return nullptr; }
  // Vendors' libraries are loaded only once they are asked for.
  virtual EngineList engines(bool with_vendors) const = 0;
  virtual bool vendors_by_default() const = 0;
  // The kernel for a step of a graph that is no problem (engine/primitive.h). Throws Status::unsupported, naming what
  // the device lacks.
  virtual std::unique_ptr<Kernel> build(const Primitive& primitive) const;
  // The alignment of a tensor whose problem states none, if more than its element's.
  virtual int64_t default_alignment() const = 0;

  // Whether the host can read and write this device's memory in place.
  virtual bool shares_host_memory() const = 0;
  virtual size_t memory_size() const = 0;
  virtual size_t largest_buffer() const { return memory_size(); }
  virtual Place locate(Address address) const {
    return {nullptr, reinterpret_cast<uintptr_t>(address.data) + address.offset};
  }
  // Throws Status::out_of_memory.
  virtual void* allocate(size_t bytes) const = 0;
  virtual void release(void* memory) const noexcept = 0;
  // Both wait for queued work and for the copy.
  virtual void upload(Address to, const void* from, size_t bytes) const = 0;
  virtual void download(void* to, Address from, size_t bytes) const = 0;
  virtual void synchronize() const = 0;

  // Removes these bytes from the device's caches, and on a GPU all others too.
  virtual void evict(Address memory, size_t bytes) const = 0;
  // Wakes whatever has gone idle, so that the next timing does not include it.
  virtual void warm_up() const = 0;
  // The seconds that the device spends on what `work` runs or enqueues.
  virtual double time(const std::function<void()>& work) const = 0;
  // Measures the multiply-add rate in f32, as FLOP/s.
  virtual double measure_peak() const = 0;

  // Measures the rate at which its layers can move memory, in bytes a second.
  virtual double measure_bandwidth() const = 0;

  // Runs task(0) to task(count - 1) on the host's threads; the first exception is passed on.
  virtual void host_parallel(int64_t count, const std::function<void(int64_t)>& task) const = 0;
};

// Owned device memory. It must not outlive its device.
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, size_t bytes) : memory_(device.allocate(bytes), Release{&device}), size_(bytes) {}

  void* data() const { return memory_.get(); }
  size_t size() const { return size_; }

 private:
  struct Release {
    const Device* device;
    void operator()(void* memory) const { device->release(memory); }
  };
  std::unique_ptr<void, Release> memory_{nullptr, Release{nullptr}};
  size_t size_ = 0;
};

// The bytes to which the caller aligns a tensor.
int64_t alignment_of(const Problem& problem, int64_t uid, const Device& device);

// Throws Status::out_of_memory, naming the `purpose`, if the device cannot hold this much.
void require_memory(const Device& device, int64_t bytes, std::string_view purpose);

// The same, for one buffer.
void require_buffer(const Device& device, int64_t bytes, std::string_view purpose);

// A constant, given in host memory, in the form that `kernel` reads on the device.
Buffer pack_constant(const Device& device, const Kernel& kernel, int64_t uid, const void* given);

}  // namespace hone::impl
