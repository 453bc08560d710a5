#include "verify/reference.h"

#include "ops/operation.h"
#include "ops/reference_sums.h"
#include "verify/reference_epilogue.h"

namespace hone::impl {

void compute_reference(const Problem& problem, const HostTensors& tensors, const Device& device) {
  ReferenceEpilogue epilogue(problem, tensors);
  definition_of(problem).compute_sums(ReferenceSums(
      problem, tensors[uid::a], tensors[uid::b],
      [&](int64_t count, const auto& task) { device.host_parallel(count, task); },
      [&](auto sums, int64_t line, int64_t first_channel) { epilogue.finish(sums, line, first_channel); }));
  epilogue.write_totals();
}

}  // namespace hone::impl
