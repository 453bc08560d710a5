#include "ops/reference_sums.h"

#include <utility>

#include "ops/tensors.h"

namespace hone::impl {

ReferenceSums::ReferenceSums(const Problem& of, const UidMap<std::byte*>& data, ParallelFor loop, Sink results,
                             bool int8)
    : problem(of),
      a(tensor_of(of, uid::a)),
      b(tensor_of(of, uid::b)),
      d(tensor_of(of, uid::d)),
      tensors(data),
      parallel_for(std::move(loop)),
      sink(std::move(results)),
      rounds_a_to_int8(int8) {}

void ReferenceSums::for_each_block(int64_t matrices, int64_t rows, int64_t columns,
                                   const std::function<void(int64_t, Range, Range)>& block) const {
  constexpr int64_t kBlockRows = 192, kBlockColumns = 256;
  const int64_t down = ceil_div(rows, kBlockRows), across = ceil_div(columns, kBlockColumns);
  parallel_for(matrices * down * across, [&](int64_t i) {
    block(i / across / down, block_of(rows, kBlockRows, i / across % down),
          block_of(columns, kBlockColumns, i % across));
  });
}

BlockSums ReferenceSums::start_block(Range rows, Range columns, const OffsetOf& column_in_b) const {
  std::vector<int64_t> offsets;
  for (int64_t j = columns.begin; j < columns.end; ++j) offsets.push_back(column_in_b(j));
  return {problem, tensors[uid::a], tensors[uid::b], rows.size(), std::move(offsets)};
}

void ReferenceSums::add(BlockSums& sums, std::span<const BlockSums::Row> rows,
                        std::vector<BlockSums::Term>& terms) const {
  check_cancellation();  // The parallel loop checks only between blocks, and one block can take long.
  sums.add(rows, terms);
  terms.clear();
}

void ReferenceSums::finish(const BlockSums& sums, Range rows, Range channels, const OffsetOf& row_in_d) const {
  std::vector<Number> line(channels.size());
  for (int64_t r = rows.begin; r < rows.end; ++r) {
    for (int64_t j = 0; j < channels.size(); ++j) line[j] = sums.at(r - rows.begin, j);
    sink(line, row_in_d(r), channels.begin);
  }
}

}  // namespace hone::impl
