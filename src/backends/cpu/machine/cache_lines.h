// Laying buffers out on cache lines.
#pragma once

#include <cstdint>
#include <utility>

#include "backends/cpu/machine/machine.h"
#include "base/integers.h"

namespace hone::impl::cpu {

constexpr int64_t kFloat = sizeof(float);

// A core's prefetchers run on beyond the end of a buffer, as far as the end of its page. Buffers that different cores
// keep writing lie this far apart, so that no core takes another's lines away.
constexpr int64_t kPrefetchGap = kPage;

// A pitch of at least `bytes` that is an odd number of cache lines, and so spreads rows over all the sets of a cache.
constexpr int64_t spread_bytes(int64_t bytes) { return (ceil_div(bytes, kCacheLine) | 1) * kCacheLine; }
// The same in floats.
constexpr int64_t spread_pitch(int64_t floats) { return spread_bytes(floats * kFloat) / kFloat; }

// Divides a block of memory into regions that share no cache line.
class Regions {
 public:
  // Returns the offset of the new region.
  int64_t add(int64_t bytes) { return std::exchange(size_, size_ + round_up(bytes, kCacheLine)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

}  // namespace hone::impl::cpu
