// A convolution and its epilogue as cuDNN's operations. Tensors keep hone's uids.
#pragma once

#include "backends/cuda/cudnn/backend.h"
#include "ops/problem.h"

namespace hone::impl::cuda {

// None if cuDNN has no way to state the problem.
std::vector<Descriptor> operations_of(const Cudnn& api, const Problem& problem, Type bias);

}  // namespace hone::impl::cuda
