// Memory on huge pages, for blocks that would not fill whole ones.
//
// A network reads its weights once in each run, and so misses the TLB on each of their pages. With few rows to
// multiply, pages of 4 KiB cost about 4% of a product's time. Most layers' weights are smaller than a huge page, so
// blocks lie side by side in large chunks. Each takes the first gap that holds it, which keeps the touched pages few.
#pragma once

#include <cstddef>
#include <map>
#include <optional>

#include "base/fork.h"

namespace hone::impl::cpu {

constexpr size_t kHugePage = size_t{2} << 20;

// Threads may share it.
class HugePageHeap {
 public:
  static constexpr size_t kChunk = 32 * kHugePage;
  // The sizes that it serves. A smaller block touches few pages, and a larger one loses little at its end.
  static constexpr size_t kLeastBlock = size_t{64} << 10, kMostBlock = kChunk / 4;

  explicit HugePageHeap(size_t alignment) : alignment_(alignment) {}
  HugePageHeap(const HugePageHeap&) = delete;
  HugePageHeap& operator=(const HugePageHeap&) = delete;
  ~HugePageHeap();

  // Null if it does not serve this size, or if the system refuses a chunk.
  void* allocate(size_t bytes);
  // False if the memory is not its own. An empty chunk goes back to the system, unless it is the only one.
  bool release(void* memory) noexcept;

 private:
  struct Chunk {
    std::map<size_t, size_t> blocks;  // The size of each, by its offset.
    size_t used = 0;

    std::optional<size_t> take(size_t bytes);
  };

  const size_t alignment_;
  Mutex mutex_;
  std::map<std::byte*, Chunk> chunks_;
};

}  // namespace hone::impl::cpu
