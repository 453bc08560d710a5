#include "backends/cpu/primitives/primitives.h"

#include "backends/cpu/primitives/step_kernel.h"

namespace hone::impl::cpu::primitives {

std::unique_ptr<Kernel> build(const Primitive& primitive, const Processor& processor) {
  return std::visit([&](const auto& step) { return kernel_for(step, primitive, processor); }, primitive.kind);
}

}  // namespace hone::impl::cpu::primitives
