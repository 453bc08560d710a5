// A graph as the partitioner leaves it: steps in running order, which read and write views of buffers.
#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "engine/primitive.h"
#include "partition/view.h"

namespace hone::impl {

struct ScheduledBuffer {
  enum class Kind {
    bound,      // An input or an output, which the caller binds.
    workspace,  // It holds virtual tensors.
    given,      // A constant that the caller sets.
    literal,
    folded,  // A constant that steps compute from others, before any execution.
    counted  // Consecutive numbers in s64, which a plan writes when it gets its sizes.
  };

  Kind kind;
  Size bytes;
  int64_t uid = 0;                       // Of one that is bound or given.
  std::vector<std::byte> contents = {};  // Of a literal.
  Size start = {};                       // Of one that is counted.

  bool is_constant() const { return kind == Kind::given || kind == Kind::literal || kind == Kind::folded; }
};

// Gives a number for a size, of which a problem needs at least `least`.
using SizeReader = std::function<int64_t(const Size& size, int64_t least)>;
// The problem at the sizes that the reader gives, not yet validated.
using ProblemRule = std::function<Problem(const SizeReader&)>;

struct StepOperand {
  int64_t uid;  // In the step's launch.
  View view;
};

struct StepLabel {
  std::string name;        // Of the last tensor that it computes.
  std::string operations;  // As in "conv+batch_norm+relu".

  std::string text() const;
};

struct ScheduledStep {
  StepLabel label;
  std::variant<PrimitiveKind, ProblemRule> work;
  std::vector<StepOperand> inputs;
  StepOperand output;
  // Whether the input B is a constant, which the plan packs.
  bool packs_b = false;

  bool is_problem() const { return std::holds_alternative<ProblemRule>(work); }
  bool packs(const StepOperand& input) const { return packs_b && input.uid == uid::b; }
  // Null unless it packs B.
  const View* packed() const { return packs_b ? &std::ranges::find(inputs, uid::b, &StepOperand::uid)->view : nullptr; }
};

struct Schedule {
  std::vector<ScheduledBuffer> buffers;
  // The steps that write folded constants, and those of an execution.
  std::vector<ScheduledStep> folding, steps;
  SizeValues typical_sizes = {};
};

// As a vector of s64 holds them.
std::vector<std::byte> consecutive_numbers(int64_t start, int64_t count);

// The step's problem or primitive at these sizes. Throws if a sum has no terms there, which no problem can say.
Problem problem_at(const ScheduledStep& step, const SizeValues& sizes);
// Every buffer starts at a multiple of `alignment` bytes.
Primitive primitive_at(const ScheduledStep& step, const SizeValues& sizes, int64_t alignment);
bool is_empty_at(const ScheduledStep& step, const SizeValues& sizes);
// One problem for all sizes, with an open end where a size has one. Nothing if a size varies that a problem cannot have
// as a range, such as a product's n.
std::optional<Problem> ranged_problem(const ScheduledStep& step);
// With every size at its upper bound. None may be open.
Problem largest_problem(const ScheduledStep& step);

}  // namespace hone::impl
