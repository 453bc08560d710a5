#include "backends/cpu/machine/huge_page_heap.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cstdint>
#include <iterator>
#include <map>
#include <random>
#include <vector>

namespace hone::impl::cpu {
namespace {

TEST(HugePageHeap, LaysBlocksSideBySideAndFillsTheFirstGap) {
  constexpr size_t kBytes = 100'000, kPitch = 100'096;
  HugePageHeap heap(256);
  auto* const first = static_cast<std::byte*>(heap.allocate(kBytes));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(first) % kHugePage, 0);
  EXPECT_EQ(heap.allocate(kBytes), first + kPitch);
  EXPECT_TRUE(heap.release(first));
  EXPECT_EQ(heap.allocate(kPitch + 1), first + 2 * kPitch);
  EXPECT_EQ(heap.allocate(kPitch), first);
}

TEST(HugePageHeap, LeavesOtherSizesAndOtherMemoryAlone) {
  HugePageHeap heap(64);
  EXPECT_EQ(heap.allocate(HugePageHeap::kLeastBlock - 1), nullptr);
  EXPECT_EQ(heap.allocate(HugePageHeap::kMostBlock + 1), nullptr);
  EXPECT_NE(heap.allocate(HugePageHeap::kLeastBlock), nullptr);
  std::vector<int> elsewhere(1);
  EXPECT_FALSE(heap.release(elsewhere.data()));
  EXPECT_FALSE(heap.release(&heap));
  EXPECT_FALSE(heap.release(nullptr));
}

TEST(HugePageHeap, ReturnsALongGapButForItsStart) {
  HugePageHeap heap(64);
  std::vector<std::byte*> blocks(4);
  for (std::byte*& block : blocks) {
    block = static_cast<std::byte*>(heap.allocate(HugePageHeap::kMostBlock));
    *block = std::byte{1};
  }
  for (const size_t freed : {2, 1, 0}) ASSERT_TRUE(heap.release(blocks[freed]));
  for (size_t i = 0; i < blocks.size(); ++i) EXPECT_EQ(*blocks[i] == std::byte{1}, i == 0 || i == 3) << i;
}

TEST(HugePageHeap, NeverOverlapsBlocksAndKeepsOneEmptyChunk) {
  HugePageHeap heap(64);
  std::mt19937 random(1);
  std::map<std::byte*, size_t> blocks;
  for (int i = 0; i < 2000; ++i) {
    const size_t bytes = HugePageHeap::kLeastBlock + random() % (HugePageHeap::kMostBlock / 2);
    const auto [block, is_new] = blocks.emplace(static_cast<std::byte*>(heap.allocate(bytes)), bytes);
    ASSERT_TRUE(is_new && block->first != nullptr);
    ASSERT_TRUE(block == blocks.begin() || std::prev(block)->first + std::prev(block)->second <= block->first);
    ASSERT_TRUE(std::next(block) == blocks.end() || block->first + bytes <= std::next(block)->first);
    if (blocks.size() < 50) continue;
    const auto old = std::next(blocks.begin(), int64_t(random() % blocks.size()));
    ASSERT_TRUE(heap.release(old->first));
    blocks.erase(old);
  }
  for (const auto& [block, bytes] : blocks) ASSERT_TRUE(heap.release(block));
  auto* const kept = static_cast<std::byte*>(heap.allocate(HugePageHeap::kLeastBlock));
  for (const auto& [block, bytes] : blocks) {
    std::byte* const page = block - reinterpret_cast<uintptr_t>(block) % kHugePage;
    const bool is_mapped = msync(page, 1, MS_ASYNC) == 0;
    EXPECT_EQ(is_mapped, page >= kept && page < kept + HugePageHeap::kChunk);
  }
}

}  // namespace
}  // namespace hone::impl::cpu
