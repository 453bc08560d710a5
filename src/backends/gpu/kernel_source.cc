#include "backends/gpu/kernel_source.h"

#include <utility>

#include "base/fail.h"

namespace hone::impl::gpu {

std::string_view kernel_source(std::string_view file) {
  constexpr std::pair<std::string_view, std::string_view> kFiles[]{
#include "embedded_kernels.inc"
  };
  for (const auto& [name, text] : kFiles) {
    if (name == file) return text;
  }
  fail(Status::internal_error, "there is no kernel file {}", file);
}

}  // namespace hone::impl::gpu
