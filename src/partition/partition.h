// From a graph to its schedule. Every rule of fusion is here, and a front end only translates.
//
// The work is done once for all sizes, as extents, strides and offsets are polynomials in the named sizes
// (graph/size.h). So a new size changes no decision. Sizes that an operation needs to be equal are first replaced by
// one of them (Graph::adopt_sizes()), so that a mask with sizes of its own costs no fusion. There are four passes:
//
// 1. Rewriting (rewrite/) copies the graph node by node. Its rules recognise activations, norms and attention that are
//    spelled out, keep quantised tensors in integers, drop masks that hide nothing, and bring other nodes into the
//    forms that lowering knows.
// 2. Fusion (fusion.h) decides which nodes run as one step.
// 3. Lowering (lower/) gives every tensor a view of a buffer. Images have their channels last.
// 4. The memory plan (memory.h) lets a step write over an input that it is the last to read. The graph's plan later
//    places the buffers and the kernels' scratch memory in one workspace.
//
// Constants need no pass of their own. A step whose inputs are all constant is lowered like any other, and runs on the
// device when those constants are set. That is also how a filter gets its channels last.
//
// Rewriting removes a NaN in two cases where the spelled-out form multiplies 0 by infinity. A GELU, a SiLU or a hard
// swish of minus infinity is 0, and so is a row of attention whose weights were all zeroed, whatever its values are.
#pragma once

#include "ops/graph/graph.h"
#include "partition/schedule.h"

namespace hone::impl {

struct PartitionRules {
  bool fuse = true;  // If not, only the rewrites that lowering needs apply, and each operation is a fusion by itself.
  bool has_attention = true;  // If not, attention that is spelled out stays so.
  // If not, what is dequantised is computed in reals, and grouped weights are widened.
  bool keeps_quantized = true;
  Type byte_type = Type::u8;  // As the device says.
  int64_t alignment = 1;      // The bytes to which bound tensors are aligned, and which a problem assumes.
};

// It takes time in proportion to the graph, and reads no constant but the literals.
Schedule partition(const Graph& graph, const PartitionRules& rules);

}  // namespace hone::impl
