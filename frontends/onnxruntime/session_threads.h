// Executing on the threads of the host's session.
#pragma once

#include <functional>

#include "frontends/onnxruntime/host.h"
#include "hone/hone.h"

namespace hone::impl::provider {

using ThreadedWork = std::function<void(hone_parallel_for*)>;

// Each parallel loop of `work` is one of the host's. Returns their number.
int64_t run_loop_by_loop(const OrtKernelContext* call, const ThreadedWork& work);

// One loop of the host's holds up to `threads` of its threads for all of `work`. Between the loops of `work` they wait
// as hone's own do, which is quicker, and each keeps its share of the data.
void run_holding_threads(const OrtKernelContext* call, int threads, const ThreadedWork& work);

}  // namespace hone::impl::provider
