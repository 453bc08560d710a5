// The work of checking and timing that an accelerator does in its own memory, so that no large tensor crosses the bus.
//
// One program serves every size and type, so a device compiles it once. A comparison works in double precision and
// returns sums, from which the host draws the verdict. An output is downloaded instead if the device has no compiler or
// no doubles, or if its gaps are not evenly spaced.
#pragma once

#include <cstddef>
#include <cstdint>

#include "engine/device.h"

namespace hone::impl {

// A value may be off by absolute + relative * |wanted|. A NaN or an infinity must be matched.
struct Allowance {
  double absolute = 0, relative = 0;
  bool only_nan = false;  // Any value will do, unless a NaN is wanted.
};

// What a comparison of two arrays finds.
struct Differences {
  double squares = 0, wanted_squares = 0;  // The sums over the differences, and over the wanted values.
  int64_t unequal = 0;
  int64_t first_wrong = -1;  // The index of the first value that is too far off.
  bool in_gaps = false;

  void add(const Differences& other) {
    squares += other.squares;
    wanted_squares += other.wanted_squares;
    unequal += other.unequal;
    if (first_wrong < 0 || (other.first_wrong >= 0 && other.first_wrong < first_wrong)) first_wrong = other.first_wrong;
    in_gaps = in_gaps || other.in_gaps;
  }
};

// An array of `span` real values. The first `length` of each `pitch` count, and the others are a gap.
struct PitchedArray {
  Type type;
  int64_t span, length, pitch;
};

// A checksum adds this up over the 8-byte words of some memory, and then over the bytes that are left. The factor is
// odd and differs by place, so the sum changes if one word does, or if two trade places.
constexpr uint64_t checksum_term(uint64_t word, uint64_t index) { return (word ^ word >> 31U) * (2 * index + 1); }

// All work goes to the device's own queue. The methods that return something wait for it.
class MemoryKernels {
 public:
  virtual ~MemoryKernels() = default;

  virtual void fill(Address to, size_t bytes, std::byte value) const = 0;
  // The two may be the same memory, but must not overlap otherwise.
  virtual void copy(Address to, Address from, size_t bytes) const = 0;
  // Only brings the bytes into the cache.
  virtual void read(Address from, size_t bytes) const = 0;
  // The memory must start at a multiple of 8 bytes.
  virtual uint64_t checksum(Address from, size_t bytes) const = 0;

  virtual bool can_compare(Type type) const = 0;
  // Gaps must be equal bit for bit.
  virtual Differences compare(const PitchedArray& array, Address got, Address wanted, Allowance allowance) const = 0;
};

// What a Device also is if it has such kernels.
class MemoryKernelProvider {
 public:
  virtual ~MemoryKernelProvider() = default;
  // They are compiled on the first call. Null if they cannot be.
  virtual const MemoryKernels* memory_kernels() const = 0;
};

inline const MemoryKernels* memory_kernels_of(const Device& device) {
  const auto* provider = dynamic_cast<const MemoryKernelProvider*>(&device);
  return provider != nullptr ? provider->memory_kernels() : nullptr;
}

// Null also for so few bytes that the host is about as quick, which spares small problems the compiler.
inline const MemoryKernels* memory_kernels_for(const Device& device, size_t bytes) {
  constexpr size_t kFewestBytes = 256 << 10;
  return bytes >= kFewestBytes ? memory_kernels_of(device) : nullptr;
}

}  // namespace hone::impl
