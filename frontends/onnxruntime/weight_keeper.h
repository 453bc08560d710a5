// Keeps the host's weights beyond Compile without copying them, so that each can be freed as soon as it is packed.
//
// The host drops all the weights together, after Compile. Packed before that, a model would be in memory twice. An
// OrtValue shares its elements with its copies, but the only copy that the C API makes is the one in an I/O binding. So
// each large weight is bound to a tiny session that never runs.
#pragma once

#include <memory>

#include "frontends/onnxruntime/host_graph.h"

namespace hone::impl::provider {

class WeightKeeper {
 public:
  // The result may outlive the keeper, and while keeps_all() also the value. It is good until the session is made.
  translation::SourceTensor keep(const OrtValue* value);
  // False once a weight could only be borrowed.
  bool keeps_all() const { return !has_failed_; }

 private:
  struct Holder;

  std::shared_ptr<Holder> holder_;
  bool has_failed_ = false;
};

}  // namespace hone::impl::provider
