// Everything that hone knows of an operation, as one interface.
//
// Each operation has a folder that implements all of it, and a case in operation.cc. Parsing, printing, validation,
// ranges and verification go through definition_of(), and never ask which operation they have. What all operations
// share, such as the types, is not part of a definition. Nor is what all products share: see product.h.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string_view>

#include "base/words.h"
#include "graph/tensor.h"
#include "ops/problem.h"
#include "ops/test_inputs.h"

namespace hone::impl {

class KeyReader;
class KeyWriter;
class ProductDefinition;
class ReferenceSums;

class OperationDefinition {
 public:
  // Null unless the operation is a product.
  virtual const ProductDefinition* as_product() const { return nullptr; }

  // Text.

  virtual std::string_view keyword() const = 0;
  // Asks the reader for every key of the operation, whether or not the text has it.
  virtual void read_keys(KeyReader& keys, Problem& problem) const = 0;
  virtual void write_keys(KeyWriter& line, const Problem& problem) const = 0;

  // Shapes.

  // The operation's part of validate(). It covers the leading dimensions.
  virtual void validate(Problem& problem) const = 0;
  // Whether it reads this tensor, beside A, B and those of the epilogue.
  virtual bool has_own_input(const Problem& /*problem*/, int64_t /*uid*/) const { return false; }
  // The layout of A, B, D or one of its own inputs.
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
  // The keys of those strides, which the text leaves out at the sizes at which they leave no gap.
  virtual Names stride_keys() const = 0;
  // Sets them to 0, so that the text has all their keys. The problem is no longer valid.
  virtual void zero_strides(Problem& problem) const = 0;
  // Resets the attributes that say only where A, D and the members of a batch lie in memory.
  virtual void reset_storage(Problem& problem) const = 0;

  // Verification.

  // Computes every sum from its definition, in double precision. It must share no code with an engine.
  virtual void compute_sums(const ReferenceSums& reference) const = 0;
  // Whether the problem's types and layout can hold data of this kind, and its outputs could show a fault.
  virtual bool suits(const Problem& problem, DataKind kind) const = 0;
  virtual std::unique_ptr<TestInputs> test_inputs(const Problem& problem, DataKind kind) const = 0;

 protected:
  ~OperationDefinition() = default;
};

const OperationDefinition& definition_of(Operation operation);
inline const OperationDefinition& definition_of(const Problem& problem) { return definition_of(problem.op); }

}  // namespace hone::impl
