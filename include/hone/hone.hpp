// The C++ interface of hone, which needs C++20. docs/api.md introduces it, and docs/options.md lists the options.
//
// Every failure is a hone::Error, except that copying or describing a value can throw std::bad_alloc. A call whose
// allocation fails throws Status::out_of_memory or does without the memory, and leaks nothing. Each object keeps alive
// what it needs, so contexts, graphs, plans, buffers and watches may be destroyed in any order.
//
// After fork(), the child may use and destroy contexts and plans of the CPU, and starts threads of its own. The threads
// of OpenCL, CUDA and oneDNN are gone there, so if the parent has used one of those, using it in the child throws
// Status::unsupported. Destroying its objects is safe. fork() itself waits for any thread that is inside the store.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hone/error.hpp"
#include "hone/hone.h"
#include "hone/problem.hpp"

namespace hone {

namespace impl {
struct Context;
struct AnyPlan;
struct Access;
}  // namespace impl

// hone/graph.hpp defines these.
class Graph;
struct BoundShape;
struct Port;
struct Step;

// A device and a store. Copies share both, and threads may plan, tune and execute on one context at once.
//
// On the CPU it has one pool of threads, which spin for 2 ms after a job and then sleep. A caller that finds the pool
// busy does its work alone. If OpenMP has pinned the calling thread, as under OMP_PROC_BIND, that thread stays pinned,
// while hone's threads and processes use the CPUs of all of OpenMP's places.
class HONE_EXPORT Context {
 public:
  explicit Context(std::string_view options = {});

  // Works on the caller's cl_command_queue or CUstream, and on its device. `device` says which kind it is.
  Context(std::string_view options, void* queue);

  // The cl_command_queue or CUstream on which it works; null on the CPU.
  void* queue() const;
  // Waits for all queued work.
  void sync() const;

 private:
  friend impl::Access;
  std::shared_ptr<impl::Context> state_;
};

// Memory of a context's device, aligned to 256 bytes. On the CPU, data() is an ordinary pointer.
class HONE_EXPORT Buffer {
 public:
  Buffer(const Context& context, size_t bytes);

  void* data() const { return memory_.get(); }
  size_t size() const { return size_; }
  // Both copy size() bytes, and wait for queued work and for the copy.
  void upload(const void* from);
  void download(void* to) const;

 private:
  struct Release {
    Context context;
    HONE_EXPORT void operator()(void* memory) const;
  };
  std::unique_ptr<void, Release> memory_;
  size_t size_;
};

struct Binding {
  int64_t uid;
  const void* data;   // Outputs are written through it.
  size_t offset = 0;  // In bytes.
};

// The tensors and the workspace of an execution. It owns neither.
class HONE_EXPORT VariantPack {
 public:
  VariantPack(std::initializer_list<Binding> bindings, void* workspace = nullptr);
  explicit VariantPack(std::span<const Binding> bindings, void* workspace = nullptr);
  VariantPack(std::span<const int64_t> uids, std::span<void* const> pointers, void* workspace = nullptr);

  // "A=0x1000 D=0x2000 workspace=0x3000".
  std::string describe() const;

 private:
  friend impl::Access;
  std::vector<hone_binding> bindings_;
  void* workspace_;
};

// A problem with its chosen kernel, or a graph with a kernel for each step. Threads may execute one plan at once, each
// with a workspace of its own. problem() and share_constant() need the plan of a problem, while ports(), steps() and
// sizes_for() need that of a graph. On the other kind they throw Status::invalid.
class HONE_EXPORT Plan {
 public:
  Plan(const Context& context, const Problem& problem, std::string_view options = {});
  // For other sizes of the problem of `like`. If any candidates pack B as that plan does, the mode chooses among those,
  // so that the two can share their constant. Where the store has nothing, the choice of `like` is fitted to the size.
  Plan(const Context& context, const Problem& problem, std::string_view options, const Plan& like);
  // The graph's convolutions, products and attention share the options' budget, and its other steps are not tuned. The
  // option `tag` is refused, as it names a candidate of one problem. `max_workspace` bounds the whole workspace. If a
  // size has no upper end, that bound is checked only by reshape(), and does not steer the choice of candidates.
  Plan(const Context& context, const Graph& graph, std::string_view options = {});
  // For another form of the network of `like`, such as one with other shapes, in the context of that plan. A name that
  // both graphs have must mean the same constant or the same operation. What `like` has folded and packed of such
  // constants is shared, so its constants must have been set, and cannot be set again from now on.
  Plan(const Graph& graph, std::string_view options, const Plan& like);
  Plan(Plan&&) noexcept;
  Plan& operator=(Plan&&) noexcept;
  ~Plan();

  // The name of the chosen candidate. For a graph it is "graph".
  const std::string& tag() const;
  // The tag, then key=value words such as source=stored.
  const std::string& describe() const;
  // The time that it was measured at; 0 if it never was. That of a graph without ranges is the sum over its problems.
  double seconds() const;
  // For a plan with ranges it is enough for every size. If a range has no upper end it is 0, and each reshaped plan
  // states its own.
  size_t workspace_size() const;
  // Whether it must be reshaped before it is executed.
  bool has_ranges() const;
  Problem problem() const;

  // Of a graph: its inputs, constants and outputs in the order of their making, and its steps in running order. With
  // ranges, the ports are those at the upper ends, and the problems of the steps have ranges. A range without an upper
  // end shows a typical size: a batch of 1, a length of 128, or a side of 224.
  std::vector<Port> ports() const;
  std::vector<Step> steps() const;
  // The argument of reshape() that gives a graph's tensors these shapes. It throws unless there is exactly one.
  std::string sizes_for(const std::vector<BoundShape>& shapes) const;

  // A plan for these sizes ("m=37", "n=4 in=40x56", "tokens=77") that shares the packed constants of this one, which
  // has ranges. It times and packs nothing, and may outlive this plan. Threads may call it at once.
  Plan reshape(std::string_view sizes) const;

  // Copies the data from the host. It may be called again, but not while the plan executes.
  // With ranges, it is set on the plan that has them, before or after reshaping, and then holds for every size.
  // The constants of a graph may be set in any order, and all must be set before the first execution.
  void set_constant(int64_t uid, const void* host_data);
  // If `other`, a plan of the same context, holds the same packed bytes, uses those from now on and frees its own.
  // If its own is not set, it takes those of `other` without packing, provided that it would pack B in the same way.
  // Setting the constant of either later does not affect the other. It must not be called while this plan executes.
  bool share_constant(const Plan& other);
  // The bytes of the packed constants; 0 until they are set.
  size_t constant_size() const;
  // The pack binds every input and output, and no constant. A binding that is missing, repeated, unknown, null or
  // misaligned, or that overlaps an output, throws an error that names the tensor. The workspace is aligned to 256
  // bytes. `queue` is the caller's stream, or on the CPU a hone_parallel_for. On a GPU the work is only enqueued.
  //
  // hone's own engines allocate nothing here, and read nothing beyond the end of a tensor. A graph makes a few small
  // allocations for each bound uid above 12.
  //
  // On the CPU, every thread that takes part rounds to nearest, traps nothing and follows the option `denormals`. It
  // then gets back its floating-point state, with the exception flags. A hone_parallel_for itself is called with the
  // caller's state, so that the threads which it starts inherit that one.
  void execute(const VariantPack& pack, void* queue = nullptr) const;

 private:
  friend impl::Access;
  explicit Plan(std::unique_ptr<impl::AnyPlan> state);
  std::unique_ptr<impl::AnyPlan> state_;
};

// Returns a plan whose packed format of B serves every size of `ranged`. Plans for single sizes that take it as their
// `like` can then share one packed constant. It keeps the format of `like` if that serves every size. It is the cost
// model's choice whatever the mode, even that of $HONE_OPTIONS, so the ranges are not tuned, refused or recorded.
HONE_EXPORT Plan widen(const Context& context, const Problem& ranged, std::string_view options, const Plan& like);

// A problem that a program runs `count` times for each of its own calls.
struct Workload {
  Problem problem;
  int64_t count = 1;
};

// A plan for each problem, in order. They share the options' budget, and those that take most of the time get most of
// it. After a Watch has stopped the search, the remaining plans are made without timing. `on_step` is told the index of
// the problem whose turn it is.
HONE_EXPORT std::vector<Plan> make_plans(const Context& context, std::span<const Workload> workloads,
                                         std::string_view options = {},
                                         const std::function<void(size_t)>& on_step = {});

// What find() shows a caller's predicate.
struct Candidate {
  std::string tag;
  std::vector<std::string> notes;
  size_t workspace_size = 0;
};

struct FindOptions {
  std::string options = {};
  // Only the candidates that it accepts are run.
  std::function<bool(const Candidate&)> accept = {};
  // Time on these tensors, not on private ones. The outputs are overwritten, but a C in D's memory is restored.
  // The pack needs no workspace.
  const VariantPack* time_on = nullptr;
};

struct Failure {
  std::string tag;
  std::string status;  // build_failed, run_failed or wrong; with isolate=1, also crashed or timeout.
  std::string message;
};

struct Ranking {
  std::vector<Plan> plans;  // Fastest first; never empty.
  std::vector<Failure> failures;
};

// Checks and times the candidates of a problem, as search=exhaustive does. It neither reads nor stores plans.
HONE_EXPORT Ranking find(const Context& context, const Problem& problem, const FindOptions& options = {});

}  // namespace hone
