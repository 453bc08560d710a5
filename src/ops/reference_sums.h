// What an operation is given to compute the reference's sums with.
//
// The operation treats D as some matrices of sums, each with a column for a channel, and fills them block by block.
// Whoever wants the reference supplies the threads, and takes the finished sums through the epilogue.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "base/cancellation.h"
#include "base/integers.h"
#include "graph/tensor_table.h"
#include "ops/block_sums.h"
#include "ops/parallel_for.h"

namespace hone::impl {

class ReferenceSums {
 public:
  // Takes the sums of some adjacent channels of the line of D that starts at element `line`. Threads call it at once.
  using Sink = std::function<void(std::span<const Number> sums, int64_t line, int64_t first_channel)>;
  // The offset in a tensor, in elements, of a row or a column.
  using OffsetOf = std::function<int64_t(int64_t index)>;

  // Operations list about this many terms before they add them, so that the list stays in the cache.
  static constexpr size_t kTermsAtOnce = 1024;

  // The problem and the table of host memory must outlive it.
  ReferenceSums(const Problem& of, const UidMap<std::byte*>& data, ParallelFor loop, Sink results, bool int8 = false);

  // Calls `block` for each block of each matrix, in parallel.
  void for_each_block(int64_t matrices, int64_t rows, int64_t columns,
                      const std::function<void(int64_t matrix, Range rows, Range columns)>& block) const;
  // A block of zeros.
  BlockSums start_block(Range rows, Range columns, const OffsetOf& column_in_b) const;
  // Adds the terms to these rows, and empties their list. Throws if the work has been cancelled.
  void add(BlockSums& sums, std::span<const BlockSums::Row> rows, std::vector<BlockSums::Term>& terms) const;
  // Hands the block to the sink. Its columns are these channels of D.
  void finish(const BlockSums& sums, Range rows, Range channels, const OffsetOf& row_in_d) const;

  const Problem& problem;
  const Tensor a, b, d;
  // For an operation whose results are not plain sums of products, and which computes them without blocks.
  const UidMap<std::byte*>& tensors;
  const ParallelFor parallel_for;
  const Sink sink;
  const bool rounds_a_to_int8;  // As matmul/groups.h says.
  void check_cancellation() const { throw_if_cancelled(cancellation_); }

 private:
  Cancellation* const cancellation_ = Cancellation::current();
};

}  // namespace hone::impl
