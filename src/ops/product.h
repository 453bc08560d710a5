// What convolutions and matrix products share: each output is a sum of products of A and B.
//
// Only they have leading dimensions, an epilogue, a constant B and a miniature.
#pragma once

#include <cstdint>
#include <memory>

#include "ops/operation.h"
#include "ops/repetition.h"

namespace hone::impl {

// How the operands enter the sums, as far as test data must know it.
struct SumLayout {
  // The uid of the operand that holds the activations. The other one has the role of the weights.
  int64_t activations;
  // The length of the main reduction axis: k, the channels of a group, or the images of a filter gradient.
  int64_t depth;
  // Whether that axis runs along an operand's channels. If not, it runs along its dimension `other_dim`.
  bool activations_reduce_channels, weights_reduce_channels;
  int other_dim;  // Tensor::kOuter or Tensor::kRow.
  // The most outputs of one channel that depend on one activation.
  int64_t outputs_per_activation;
  // The columns of each matrix of sums that the reference computes.
  int64_t columns;
};

class ProductDefinition : public OperationDefinition {
 public:
  const ProductDefinition* as_product() const final { return this; }
  // product_inputs.cc
  bool suits(const Problem& problem, DataKind kind) const final;
  std::unique_ptr<TestInputs> test_inputs(const Problem& problem, DataKind kind) const final;

  virtual SumLayout sum_layout(const Problem& problem) const = 0;
  // Makes the problem its own miniature, and says how the tensors of the original repeat the miniature's.
  virtual Repetitions shrink(Problem& problem) const = 0;

 protected:
  ~ProductDefinition() = default;
};

}  // namespace hone::impl
