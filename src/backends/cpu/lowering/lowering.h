// Turns any problem into one that the algorithms know: real, channels last, in the types of an arithmetic.
//
// Tensors that differ from that are staged: copied into the workspace before the inner kernel runs, or out of it after.
// A complex or quaternion product becomes a real one in which every part of A meets every part of B.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "backends/cpu/algorithm.h"
#include "backends/cpu/lowering/relayout.h"

namespace hone::impl::cpu {

struct Lowering {
  Lowering(const Problem& problem, const Machine& machine, bool shared_words);

  // The cycles that staging adds to a run.
  double cost() const;

  Problem outer;
  Setting inner;
  bool padded = false;  // Whether the inner sum has more channels, whose elements are zero.
  std::array<std::optional<Relayout>, kUidLimit> copies;  // By uid, for the tensors that are staged.
};

// A CPU kernel: it runs on a team.
class CpuKernel : public Kernel {
 public:
  explicit CpuKernel(const Team& team) : team_(team) {}

  void run(const Launch& launch) const final {
    run_on(launch, launch.queue == nullptr ? team_ : team_.run_by(static_cast<const hone_parallel_for*>(launch.queue)));
  }
  virtual void run_on(const Launch& launch, const Team& team) const = 0;
  const Team& team() const { return team_; }

 private:
  Team team_;
};

// A kernel for the outer problem, from one for the inner.
std::unique_ptr<CpuKernel> with_staging(const Lowering& lowering, std::unique_ptr<CpuKernel> inner);

// The inner problem of a complex or quaternion one, but for its types and layout.
Problem with_parts_apart(const Problem& problem);
// The dimensions that copy A or B of such a problem, as real numbers, into the inner problem's tensor.
std::vector<PairedDim> pair_parts(const Problem& outer, const Problem& inner, int64_t uid);
// Combines the products of parts, which are the inner problem's D, and applies the outer problem's epilogue.
void fold_parts(const Problem& outer, const Problem& inner, const std::byte* products, const Launch& launch,
                const Team& team);

}  // namespace hone::impl::cpu
