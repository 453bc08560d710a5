// Stands in for each part whose headers were not found at build time.
#include "backends/cuda/cuda_device.h"
#include "backends/cuda/vendors.h"
#include "base/fail.h"

namespace hone::impl::cuda {
namespace {

[[maybe_unused, noreturn]] void absent(std::string_view header) {
  fail(Status::unsupported, "hone was built without {}; install it, and build again", header);
}

}  // namespace

#ifndef HONE_WITH_CUDA
size_t count_devices(const std::string& /*folder*/) { absent("the CUDA toolkit's cuda.h"); }

std::unique_ptr<Device> make_device(const std::string& /*folder*/, size_t /*index*/, void* /*stream*/,
                                    Cache* /*binaries*/) {
  absent("the CUDA toolkit's cuda.h");
}

const Driver& driver_of(const Device& /*device*/) { absent("the CUDA toolkit's cuda.h"); }
#endif

#ifndef HONE_WITH_CUDNN
std::unique_ptr<Engine> load_cudnn(const Host& /*host*/) { absent("cuDNN 9's cudnn_graph.h"); }
#endif

#ifndef HONE_WITH_CUBLASLT
std::unique_ptr<Engine> load_cublaslt(const Host& /*host*/) { absent("cublasLt.h"); }
#endif

}  // namespace hone::impl::cuda
