// The layout of blocks in a workspace, and the views of tensors in blocks.
#include "partition/memory.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <utility>

#include "engine/device.h"

namespace hone::impl {
namespace {

TEST(Memory, BlocksThatLiveTogetherNeverOverlap) {
  std::mt19937 random(1);
  for (int round = 0; round < 200; ++round) {
    std::vector<MemoryBlock> blocks(1 + random() % 40);
    for (MemoryBlock& block : blocks) {
      const auto begin = int64_t(random() % 30);
      block = {int64_t(random() % 5000), {begin, begin + 1 + int64_t(random() % (1 + round % 20))}};
    }
    const MemoryLayout layout = lay_out_blocks(blocks);
    ASSERT_GE(layout.bytes, most_live_bytes(blocks));
    const auto addresses = [&](size_t i) { return Range{layout.offsets[i], layout.offsets[i] + blocks[i].bytes}; };
    for (size_t i = 0; i < blocks.size(); ++i) {
      ASSERT_EQ(layout.offsets[i] % kAlignment, 0);
      ASSERT_LE(addresses(i).end, layout.bytes);
      for (size_t j = 0; j < i; ++j)
        ASSERT_TRUE(intersect(blocks[i].steps, blocks[j].steps).size() == 0 ||
                    intersect(addresses(i), addresses(j)).size() == 0);
    }
  }
}

TEST(Memory, ThousandsOfBlocksThatLiveTogetherLieApart) {
  std::mt19937 random(1);
  std::vector<MemoryBlock> blocks(8000);
  for (int64_t i = 0; i < std::ssize(blocks); ++i)
    blocks[i] = {int64_t(1 + random() % 50'000), {i, std::ssize(blocks) + int64_t(random() % blocks.size()) + 1}};
  const MemoryLayout layout = lay_out_blocks(blocks);
  std::map<int64_t, int64_t> ends;
  for (size_t i = 0; i < blocks.size(); ++i) ends[layout.offsets[i]] = layout.offsets[i] + blocks[i].bytes;
  ASSERT_EQ(ends.size(), blocks.size());
  int64_t top = 0;
  for (const auto& [begin, end] : ends) ASSERT_LE(std::exchange(top, end), begin);
  EXPECT_LT(layout.bytes, most_live_bytes(blocks) + std::ssize(blocks) * int64_t(kAlignment));
}

TEST(Memory, AChainTakesTwoBlocks) {
  std::vector<MemoryBlock> blocks(1000);
  for (int64_t i = 0; i < std::ssize(blocks); ++i) blocks[i] = {4096, {i, i + 2}};
  EXPECT_EQ(lay_out_blocks(blocks).bytes, 8192);
  EXPECT_EQ(most_live_bytes(blocks), 8192);
}

TEST(View, IsReshapedOnlyIfThatHoldsForAllSizes) {
  const Size batch({"batch", 1, 8}, 0), tokens({"tokens", 1, 99}, 1);
  const View by_head = View::dense(0, Type::f32, {batch, 4, tokens, 16}, {0, 2, 1, 3});
  EXPECT_FALSE(by_head.reshaped({batch * 4, tokens, 16}));
  EXPECT_EQ(by_head.transposed({0, 2, 1, 3}).reshaped({batch * tokens, 64}).value().strides, (Shape{64, 1}));
  EXPECT_EQ(by_head.reshaped({batch, 2, 2, tokens, 16}).value().strides, (Shape{tokens * 64, 32, 16, 64, 1}));
}

}  // namespace
}  // namespace hone::impl
