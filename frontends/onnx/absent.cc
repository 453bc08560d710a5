// Stands in for the rest of this folder in a build without protobuf and ONNX.
#include "base/fail.h"
#include "base/files.h"
#include "frontends/onnx/model.h"

namespace hone::impl::onnx_reader {

std::shared_ptr<const Model> open_model(FILE*, const std::string& path, bool) {
  fail(Status::unsupported,
       "{}: this looks like an ONNX model, and this build of hone cannot read ONNX; install protobuf (on "
       "Debian, libprotobuf-dev and protobuf-compiler) and build it again with scripts/build -DHONE_ONNX=ON, or with "
       "pip",
       shown_path(path));
}

}  // namespace hone::impl::onnx_reader
