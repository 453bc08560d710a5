// Everything that hone knows of an operation, as one interface.
//
// Each operation has a folder that implements all of it, and a case in operation.cc. Parsing, printing, validation,
// ranges and verification go through definition_of(), and never ask which operation they have. What all operations
// share, such as types, leading dimensions and the epilogue, is not part of a definition.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "graph/tensor.h"
#include "ops/problem.h"
#include "ops/repetition.h"

namespace hone::impl {

class KeyReader;
class KeyWriter;
class ReferenceSums;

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

class OperationDefinition {
 public:
  // Text.

  virtual std::string_view keyword() const = 0;
  // Asks the reader for every key of the operation, whether or not the text has it.
  virtual void read_keys(KeyReader& keys, Problem& problem) const = 0;
  virtual void write_keys(KeyWriter& line, const Problem& problem) const = 0;

  // Shapes.

  // The operation's part of validate(). It covers the leading dimensions.
  virtual void validate(Problem& problem) const = 0;
  // The layout of A, B or D.
  virtual Tensor tensor(const Problem& problem, int64_t uid) const = 0;
  // These two are as Problem describes them. The tolerance of a check grows with the root of terms().
  virtual int64_t channels(const Problem& problem) const = 0;
  virtual int64_t terms(const Problem& problem) const = 0;
  // Those of the textbook method, on whole elements.
  virtual double multiply_adds(const Problem& problem) const = 0;

  // Sizes at run time.

  // The key of the batch, and the key of the axes.
  virtual std::array<std::string_view, 2> runtime_keys() const = 0;
  // How many of the last RuntimeSizes the second key gives.
  virtual int runtime_rank(const Problem& problem) const = 0;
  virtual RuntimeSizes runtime_sizes(const Problem& problem) const = 0;
  virtual void set_runtime_sizes(Problem& problem, const RuntimeSizes& sizes) const = 0;
  // Where `problem` has kDense for a stride among the operation's own attributes, it takes that of `other`.
  virtual void adopt_strides(Problem& problem, const Problem& other) const = 0;
  // Resets the attributes that say only where A, D and the members of a batch lie in memory.
  virtual void reset_storage(Problem& problem) const = 0;

  // Verification.

  // Computes every sum from its definition, in double precision. It must share no code with an engine.
  virtual void compute_sums(const ReferenceSums& reference) const = 0;
  virtual SumLayout sum_layout(const Problem& problem) const = 0;
  // Makes the problem its own miniature, and says how the tensors of the original repeat the miniature's.
  virtual Repetitions shrink(Problem& problem) const = 0;

 protected:
  ~OperationDefinition() = default;
};

const OperationDefinition& definition_of(Operation operation);
inline const OperationDefinition& definition_of(const Problem& problem) { return definition_of(problem.op); }

}  // namespace hone::impl
