// What a back end offers the planner.
//
// An Engine is one algorithm on one device. For a problem to which it applies it returns a Family: its knobs, a cost
// model, and the means to build a Kernel from a value for each knob. The planner knows nothing else of any algorithm.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/knobs.h"
#include "ops/problem.h"
#include "ops/tensors.h"

namespace hone::impl {

// A place in device memory. `data` need not be a pointer that the host can add to, hence the offset in bytes.
struct Address {
  void* data = nullptr;
  size_t offset = 0;

  // Where `data` is a pointer: on the CPU and in CUDA.
  std::byte* pointer() const { return static_cast<std::byte*>(data) + offset; }
};

// Whether a run may treat subnormal numbers as zero. A kernel may keep them either way.
enum class Denormals { keep, flush };
inline constexpr std::array<std::string_view, 2> kDenormalsNames{"keep", "flush"};

// All that one run of a kernel is given.
struct Launch {
  UidMap<Address> tensors{};  // Constants are in their packed form.
  Address workspace{};
  void* queue = nullptr;  // The caller's stream or parallel-for; null for the device's own.
  Denormals denormals = Denormals::keep;
};

// Facts about a candidate that a caller may want to avoid: a set of these bits.
using Notes = unsigned;
constexpr Notes kWinograd = 1, kTensorCore = 2, kNondeterministic = 4;
// These break what hone promises of its numbers, so they are denied by default. `math=fast` permits kFastMath, and
// `math=int8` permits kInt8. kLosesNan is permitted only to a rival, which is the engine of `hone bench --against`.
constexpr Notes kFastMath = 8, kLosesNan = 16, kInt8 = 32, kNeedConsent = kFastMath | kLosesNan | kInt8;
inline constexpr std::array<std::string_view, 6> kNoteNames{"winograd",  "tensor_core", "nondeterministic",
                                                            "fast_math", "loses_nan",   "int8"};

// The format of constants that are read as the caller gave them.
constexpr std::string_view kPlainFormat = "plain";

// A built candidate. It is immutable, so threads may run it at once, each with a workspace of its own.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual size_t workspace_size() const = 0;
  // Reads and writes only the bytes of the tensors and the workspace. C may be bound to D's memory.
  virtual void run(const Launch& launch) const = 0;

  // As its family states it for this candidate.
  virtual std::string constant_format() const = 0;
  // These two serve each constant of the problem's tensor table. Both pointers are host memory.
  virtual size_t constant_size(int64_t uid) const = 0;
  virtual void pack_constant(int64_t uid, const void* given, void* packed) const = 0;

  // Whether it runs on threads that the device does not manage, which spin for a while after each run.
  virtual bool has_own_threads() const { return false; }
  virtual void wake_threads() const {}
  // Is called once the kernel has been chosen, so that nothing slow is left for its first run.
  virtual void prepare() const {}

  // Only for timing a rival. Variants that keep their operands in layouts of their library's choice, and so reorder
  // nothing. They take A, B, C and D as if those were constants, packed by pack_constant(), and C in D's memory.
  virtual std::vector<std::shared_ptr<const Kernel>> in_own_layouts() const { return {}; }
};

// One that reads a constant B as the caller gave it.
class PlainConstantKernel : public Kernel {
 public:
  explicit PlainConstantKernel(size_t b_bytes) : b_bytes_(b_bytes) {}

  std::string constant_format() const final { return std::string(kPlainFormat); }
  size_t constant_size(int64_t /*uid*/) const final { return b_bytes_; }
  void pack_constant(int64_t /*uid*/, const void* b, void* packed) const final { std::memcpy(packed, b, b_bytes_); }

 private:
  size_t b_bytes_;
};

// The numbers that decide what a kernel does, once an engine has rounded and clamped its knobs to the problem.
using Description = std::vector<int64_t>;

// The candidates of one engine for one problem.
class Family {
 public:
  virtual ~Family() = default;

  virtual const KnobSpace& space() const = 0;
  // Seconds, from a model and not a clock. It orders and prunes candidates, and picks the heuristic plan.
  // Nothing if these values of the knobs do not go together: such a point is no candidate, and is never built.
  virtual std::optional<double> estimate(const Config& config, bool cold_constants) const = 0;
  virtual std::unique_ptr<Kernel> build(const Config& config) const = 0;

  // The candidate for an untuned plan, of those that the caller `admits`. It is found without listing the space: unless
  // an engine knows better, by a descent on the estimate. Nothing if none was found that way.
  virtual std::optional<Config> default_config(bool cold_constants,
                                               const std::function<bool(const Config&)>& admits) const;
  // A candidate's identity: two with equal descriptions are the same kernel, and only one of them is timed.
  virtual Description describe(const Config& config) const { return {config.begin(), config.end()}; }
  // Names the layout of the packed constants. Candidates with equal formats read the same bytes, also for other sizes
  // of the problem. To have a format at another size, a candidate keeps the knobs that are marked `decides_format`.
  virtual std::string constant_format(const Config& /*config*/) const { return std::string(kPlainFormat); }

  // False if there is nothing to sum, so that any format will do.
  virtual bool reads_constants() const { return true; }

  // Filters ask these of many candidates, so an engine that is slow to build answers without.
  virtual size_t workspace_size(const Config& config) const { return build(config)->workspace_size(); }
  // Beside those of the engine.
  virtual Notes notes(const Config& /*config*/) const { return 0; }
  // All that notes() gives for any of its candidates.
  virtual Notes possible_notes() const { return 0; }
  // Whether the candidate may well be wrong, so that it must be checked even where nothing is tuned.
  virtual bool is_doubtful(const Config& /*config*/) const { return false; }
};

struct EngineInfo {
  std::string name;
  std::string summary;
  // Stored results of another version are stale. Change it when they would mislead: when a tag names another kernel, or
  // a slower one.
  std::string version;
  Notes notes = 0;
  // Whether others wrote it: it then has no cost model, and hone's conformance tests do not vouch for it.
  bool vendor = false;
  // Whether whole-number inputs give the exact result, so long as every partial sum can be represented.
  bool exact = true;
  // Whether its kernels are StagedKernels.
  bool staged = false;
};

class Engine {
 public:
  virtual ~Engine() = default;

  virtual const EngineInfo& info() const = 0;
  // Null if the engine does not apply. The result must not outlive the engine.
  virtual std::unique_ptr<Family> family(const Problem& problem) const = 0;
};

}  // namespace hone::impl
