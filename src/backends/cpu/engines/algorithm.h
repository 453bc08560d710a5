// What a CPU engine must supply: a way to compute one correlation.
//
// cpu_engine.h does the rest for all of them alike: other types and layouts, the phases of a gradient, the workspace.
//
// An algorithm may also rewrite its correlation as a product for another algorithm's pass, and finish the bare sums
// itself (late_epilogue.h).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "backends/cpu/machine/cache_lines.h"
#include "backends/cpu/machine/machine.h"
#include "backends/cpu/machine/team.h"
#include "backends/cpu/microkernels/arithmetic.h"
#include "backends/cpu/microkernels/correlation.h"
#include "backends/cpu/microkernels/epilogue.h"
#include "engine/engine.h"

namespace hone::impl::cpu {

// All that is fixed for the candidates of one problem.
struct Setting {
  Machine machine;
  Problem problem;  // As lowered: A and B have the arithmetic's operand types, unless the algorithm widens A itself.
  Arithmetic arithmetic;
  Range a_values = {}, b_values = {};  // For sums of integers, all that the elements can be once they are lowered.
};

// With this many tasks for each thread, it no longer matters whether they divide evenly among the threads.
constexpr int64_t kManyTasks = 32;

// The threads and memory that a pass works with.
struct Resources {
  Team team;
  std::byte* shared;
  std::byte* scratch;
  int64_t scratch_pitch;

  std::byte* scratch_of(int64_t worker) const { return scratch + worker * scratch_pitch; }
};

struct Operands {
  const std::byte* a;
  const std::byte* b;        // Packed, if the pass packs it.
  const std::byte* given_b;  // As the caller gave it, if the pass asks for that too.
  const Output& output;
  int64_t channels;  // The length of a row of `output.totals`.

  // The output for a task that adds to this row of totals. No other task may add to the same channels of that row.
  Output output_for(int64_t row) const {
    Output own = output;
    if (own.totals != nullptr) own.totals += row * channels;
    return own;
  }
};

// One correlation, ready to run.
class Pass {
 public:
  struct Needs {
    int64_t threads = 1;
    int64_t packed = 0;         // Bytes of packed B; 0 if B is read as the caller gave it.
    bool also_given_b = false;  // Whether it reads B as the caller gave it, beside the packed one.
    int64_t shared = 0;         // Bytes that all workers share.
    int64_t scratch = 0;        // Bytes for each worker.
    int64_t total_rows = 0;     // Rows of channel totals, should the problem ask for them.
  };

  virtual ~Pass() = default;
  const Needs& needs() const { return needs_; }
  virtual void pack(const std::byte* /*b*/, std::byte* /*packed*/, const Resources& /*resources*/) const {}
  // It writes D through the epilogue of `operands.output` (microkernels/epilogue.h).
  virtual void run(const Operands& operands, const Resources& resources) const = 0;

 protected:
  Needs needs_;
};

// An algorithm's functions are only given correlations whose sums have at least one term.
struct Algorithm {
  EngineInfo info;
  int64_t most_in_a_word = 1;  // It can use the arithmetics with up to this many elements to a word.
  // Nothing if it does not apply. Of several phases, it is given the one with most taps.
  std::optional<KnobSpace> (*space)(const Setting&, const Correlation&) = nullptr;
  // In cycles. Nothing if these values of the knobs do not go together.
  std::optional<double> (*cost)(const Setting&, const Correlation&, const Config&, bool cold_constants) = nullptr;
  std::unique_ptr<Pass> (*build)(const Setting&, const Correlation&, const Config&) = nullptr;
  // Names the layout in which the pass packs a constant B.
  std::string (*format)(const Setting&, const Correlation&, const Config&) = nullptr;
  // Appends the numbers that decide what the pass does.
  void (*describe)(const Setting&, const Correlation&, const Config&, Description&) = nullptr;
  bool Machine::*needs = nullptr;  // If set, only machines with this feature have the engine.
  // If set, this engine is the one for those problems of the operation that have nothing to sum.
  std::optional<Operation> takes_empty_sums = std::nullopt;
  // If set, the candidates for which this knob is not 0 have the note fast_math.
  std::optional<size_t> fast_math_knob = std::nullopt;
  // What the problem is divided into, with a pass for each. If that is nothing, the engine does not apply.
  std::vector<Correlation> (*correlations)(const Problem&) = correlations_of;
  // If set, it takes the place of `build`, and makes one pass of all the phases.
  std::unique_ptr<Pass> (*build_together)(const Setting&, std::span<const Correlation* const>, const Config&) = nullptr;
  // Whether its kernels can convert this problem's A to f32, less its zero point, as they load it.
  bool (*widens_a)(const Problem&, const Machine&) = nullptr;
  // As an ErrorModel's. If it is not set, that is 1.
  double (*error_growth)(const Setting&, const Correlation&, const Config&) = nullptr;
};

Algorithm implicit_algorithm();
Algorithm gemm_algorithm();
Algorithm batch_algorithm();
Algorithm dot_algorithm();
Algorithm axpy_algorithm();
Algorithm overlap_add_algorithm();
Algorithm stem_algorithm();
Algorithm upsample_algorithm();
Algorithm paired_algorithm();
Algorithm winograd_algorithm();
Algorithm lean_winograd_algorithm();
Algorithm integer_winograd_algorithm();
Algorithm depthwise_algorithm();

}  // namespace hone::impl::cpu
