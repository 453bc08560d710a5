// Your own engine for convolutions or matrix products, which is checked and raced as hone's own engines are.
// examples/engine.cc is a whole program.
//
// - Its candidates must pass the checks in docs/numerics.md. A candidate that ignores a part of the problem, such as
//   the bias, is `wrong`, and is not chosen.
// - It is the heuristic choice, which is unchecked, only if the options permit no other engine.
// - Its tags are `name:knob=value,...`, so names and values must consist of letters, digits and _ . + -
// - It may have 16 knobs and a million combinations for a problem. Up to 1,000 candidates are all tried; of more, the
//   search tries a part.
// - It exists only in this process, so a plan that permits it cannot have isolate=1.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "hone/hone.hpp"
#include "hone/space.hpp"

namespace hone {

// What one run is given.
struct Operands {
  // By uid. Those that the problem does not use are null. With const=b, B is as it was given to set_constant().
  std::span<const Binding> tensors;
  Binding workspace;
  // On a GPU, the stream or command queue to enqueue on. On the CPU, a hone_parallel_for that runs on the context's
  // threads, or on those that the caller gave to execute().
  void* queue;

  // A tensor's first element, on a device whose memory is addressed by pointers.
  template <class Element>
  Element* data(int64_t uid) const {
    return reinterpret_cast<Element*>(static_cast<char*>(const_cast<void*>(tensors[uid].data)) + tensors[uid].offset);
  }
};

struct Kernel {
  // Threads may call it at once, each with a workspace of its own. C may be bound to D's memory.
  std::function<void(const Operands&)> run;
  size_t workspace_size = 0;
};

struct Engine {
  std::string name;
  // Returns its candidates for a problem, or nothing if the engine does not apply. Problem::conv() and gemm() give the
  // problem's fields. It is never asked about attention.
  std::function<std::optional<Space>(const Problem&)> space;
  // It is called from several threads at once, and throws if it cannot build.
  std::function<Kernel(const Problem&, const Configuration&)> build;
  // Change it when the kernels or the knobs change: stored results of another version are measured again.
  std::string version = "1";
  // Whether whole numbers give the exact result, as they do unless the operands are transformed.
  bool exact = true;
};

// From now on the context's plans race this engine too, unless the option `engines` leaves it out, as
// `native` does.
HONE_EXPORT void add_engine(const Context& context, Engine engine);

}  // namespace hone
