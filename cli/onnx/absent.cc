// Stands in for the rest of this folder in a build without protobuf and ONNX.
#include "model.h"
#include "problem/fail.h"

namespace hone::impl::cli {

std::vector<Item> read_onnx_model(FILE*, const std::string& source, const Bindings&, ModelSummary&) {
  fail(Status::unsupported,
       "{}: this looks like an ONNX model, and this build of hone cannot read ONNX; install protobuf and ONNX (on "
       "Debian, libprotobuf-dev and libonnx-dev) and build it again with -DHONE_ONNX=ON",
       source);
}

}  // namespace hone::impl::cli
