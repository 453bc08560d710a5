// The second half of the reference: from sums in double precision to the outputs.
#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "ops/block_sums.h"
#include "verify/reference.h"

namespace hone::impl {

// Both arguments must outlive it.
class ReferenceEpilogue {
 public:
  ReferenceEpilogue(const Problem& problem, const HostTensors& tensors);

  // Writes some adjacent channels of the line of D that starts at element `line`. Threads may call it at once.
  void finish(std::span<const Number> sums, int64_t line, int64_t first_channel);
  // Writes REDUCED, once every line is finished.
  void write_totals() const;

 private:
  Number load(int64_t uid, Type type, int64_t index) const;
  Number scalar(std::complex<double> value) const;
  Number linear_part(Number z, int64_t at, int64_t channel) const;

  const Problem& p_;
  const HostTensors& tensors_;
  const Tensor d_;
  const Type vector_type_;
  const int parts_ = p_.parts();
  std::mutex mutex_;
  std::vector<double> totals_;
};

}  // namespace hone::impl
