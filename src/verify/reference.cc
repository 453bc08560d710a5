#include "verify/reference.h"

#include "ops/operation.h"
#include "ops/reference_sums.h"
#include "verify/host_threads.h"
#include "verify/reference_epilogue.h"

namespace hone::impl {

void compute_reference(const Problem& problem, const HostTensors& tensors, const Device& device, Notes notes) {
  ReferenceEpilogue epilogue(problem, tensors);
  definition_of(problem).compute_sums(ReferenceSums(
      problem, tensors, host_threads_of(device),
      [&](auto sums, int64_t line, int64_t first_channel) { epilogue.finish(sums, line, first_channel); },
      (notes & kInt8) != 0));
  epilogue.write_totals();
}

}  // namespace hone::impl
