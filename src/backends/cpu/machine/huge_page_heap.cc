#include "backends/cpu/machine/huge_page_heap.h"

#include <sys/mman.h>

#include <cstdint>
#include <iterator>
#include <memory>
#include <utility>

#include "base/integers.h"

namespace hone::impl::cpu {
namespace {

struct UnmapChunk {
  void operator()(std::byte* chunk) const { munmap(chunk, HugePageHeap::kChunk); }
};
using MappedChunk = std::unique_ptr<std::byte, UnmapChunk>;

// It starts on a huge page, and takes no memory until it is touched.
MappedChunk map_chunk() {
  constexpr size_t kChunk = HugePageHeap::kChunk;
  void* const mapped = mmap(nullptr, kChunk + kHugePage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  const size_t before = -reinterpret_cast<uintptr_t>(mapped) % kHugePage;
  std::byte* const chunk = static_cast<std::byte*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(chunk + kChunk, kHugePage - before);
  madvise(chunk, kChunk, MADV_HUGEPAGE);
  return MappedChunk(chunk);
}

}  // namespace

HugePageHeap::~HugePageHeap() {
  for (const auto& [start, chunk] : chunks_) UnmapChunk()(start);
}

std::optional<size_t> HugePageHeap::Chunk::take(size_t bytes) {
  if (used + bytes > kChunk) return std::nullopt;
  size_t gap = 0;
  for (const auto& [offset, size] : blocks) {
    if (gap + bytes <= offset) break;
    gap = offset + size;
  }
  if (gap + bytes > kChunk) return std::nullopt;
  blocks.emplace(gap, bytes);
  used += bytes;
  return gap;
}

void* HugePageHeap::allocate(size_t bytes) {
  if (bytes < kLeastBlock || bytes > kMostBlock) return nullptr;
  const auto size = size_t(round_up(int64_t(bytes), int64_t(alignment_)));
  const std::lock_guard lock(mutex_);
  for (auto& [start, chunk] : chunks_) {
    if (const std::optional<size_t> offset = chunk.take(size)) return start + *offset;
  }
  MappedChunk mapped = map_chunk();
  if (!mapped) return nullptr;
  Chunk chunk;
  chunk.take(size);
  chunks_.emplace(mapped.get(), std::move(chunk));
  return mapped.release();
}

bool HugePageHeap::release(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  auto found = chunks_.upper_bound(static_cast<std::byte*>(memory));
  if (found == chunks_.begin()) return false;
  auto& [start, chunk] = *--found;
  const auto block = chunk.blocks.find(reinterpret_cast<uintptr_t>(memory) - reinterpret_cast<uintptr_t>(start));
  if (block == chunk.blocks.end()) return false;
  chunk.used -= block->second;
  const auto next = chunk.blocks.erase(block);
  if (chunk.used == 0 && chunks_.size() > 1) {
    UnmapChunk()(start);
    chunks_.erase(found);
    return true;
  }
  // The start of a gap is soon taken again, as by the workspace of each call. The rest goes back to the system.
  const size_t gap = next == chunk.blocks.begin() ? 0 : std::prev(next)->first + std::prev(next)->second;
  const size_t begin = (gap + kMostBlock + kHugePage - 1) / kHugePage * kHugePage;
  const size_t end = (next == chunk.blocks.end() ? kChunk : next->first) / kHugePage * kHugePage;
  if (begin < end) madvise(start + begin, end - begin, MADV_DONTNEED);
  return true;
}

}  // namespace hone::impl::cpu
