// Seeded test data for a graph's inputs and constants, which suits the operations that read them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "ops/graph/graph.h"
#include "ops/graph/reference.h"

namespace hone::impl {

class GraphData {
 public:
  // With `extreme`, real inputs hold some NaN and infinities, and integers take their full range, where they may.
  // The graph must outlive this.
  GraphData(const Graph& graph, SizeValues sizes, uint64_t seed, bool extreme = false);

  // Writes the elements of an input or a constant to host memory that has the port's strides, and not the gaps.
  void fill(const Port& port, std::byte* data) const;

 private:
  const Graph* graph_;
  SizeValues sizes_;
  uint64_t seed_;
  bool extreme_;
  std::vector<std::optional<DataNeed>> needs_;  // For each tensor.
};

}  // namespace hone::impl
