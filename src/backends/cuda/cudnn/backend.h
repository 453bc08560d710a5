// cuDNN 9's backend API: descriptors that are created, given attributes, and finalised.
#pragma once

#include <cudnn_graph.h>

#include <memory>
#include <string>
#include <vector>

#include "base/fail.h"
#include "base/library.h"

namespace hone::impl::cuda {

struct Cudnn {
  explicit Cudnn(const std::string& folders);

  // Throws, naming the call. What cuDNN does not support is a Status::unsupported.
  void check(cudnnStatus_t code, std::string_view call) const;

  const Library library;
  HONE_FUNCTION(cudnnGetVersion);
  HONE_FUNCTION(cudnnGetErrorString);
  HONE_FUNCTION(cudnnCreate);
  HONE_FUNCTION(cudnnDestroy);
  HONE_FUNCTION(cudnnSetStream);
  HONE_FUNCTION(cudnnBackendCreateDescriptor);
  HONE_FUNCTION(cudnnBackendDestroyDescriptor);
  HONE_FUNCTION(cudnnBackendSetAttribute);
  HONE_FUNCTION(cudnnBackendGetAttribute);
  HONE_FUNCTION(cudnnBackendFinalize);
  HONE_FUNCTION(cudnnBackendExecute);
};

// The attribute type by which cuDNN knows a value of type T.
template <class T>
constexpr cudnnBackendAttributeType_t attribute_type() {
  if constexpr (std::is_same_v<T, int64_t>)
    return CUDNN_TYPE_INT64;
  else if constexpr (std::is_same_v<T, bool>)
    return CUDNN_TYPE_BOOLEAN;
  else if constexpr (std::is_same_v<T, float>)
    return CUDNN_TYPE_FLOAT;
  else if constexpr (std::is_same_v<T, double>)
    return CUDNN_TYPE_DOUBLE;
  else if constexpr (std::is_same_v<T, void*>)
    return CUDNN_TYPE_VOID_PTR;
  else if constexpr (std::is_same_v<T, cudnnHandle_t>)
    return CUDNN_TYPE_HANDLE;
  else if constexpr (std::is_same_v<T, cudnnDataType_t>)
    return CUDNN_TYPE_DATA_TYPE;
  else if constexpr (std::is_same_v<T, cudnnConvolutionMode_t>)
    return CUDNN_TYPE_CONVOLUTION_MODE;
  else if constexpr (std::is_same_v<T, cudnnPointwiseMode_t>)
    return CUDNN_TYPE_POINTWISE_MODE;
  else if constexpr (std::is_same_v<T, cudnnNanPropagation_t>)
    return CUDNN_TYPE_NAN_PROPOGATION;
  else if constexpr (std::is_same_v<T, cudnnBackendHeurMode_t>)
    return CUDNN_TYPE_HEUR_MODE;
  else if constexpr (std::is_same_v<T, cudnnBackendKnobType_t>)
    return CUDNN_TYPE_KNOB_TYPE;
  else if constexpr (std::is_same_v<T, cudnnBackendNumericalNote_t>)
    return CUDNN_TYPE_NUMERICAL_NOTE;
  else if constexpr (std::is_same_v<T, cudnnBackendBehaviorNote_t>)
    return CUDNN_TYPE_BEHAVIOR_NOTE;
  else if constexpr (std::is_same_v<T, char>)
    return CUDNN_TYPE_CHAR;
  else
    static_assert(sizeof(T*) == 0, "cuDNN has no attribute of this type");
}

// Copies share the descriptor. It keeps alive those that it was given or taken from.
class Descriptor {
 public:
  using Name = cudnnBackendAttributeName_t;

  Descriptor(const Cudnn& api, cudnnBackendDescriptorType_t type);

  template <class T>
  Descriptor& set(Name name, const T& value) {
    return set_raw(name, attribute_type<T>(), 1, &value);
  }
  template <class T>
  Descriptor& set(Name name, const std::vector<T>& values) {
    return set_raw(name, attribute_type<T>(), std::ssize(values), values.data());
  }
  Descriptor& set(Name name, const Descriptor& other) { return set(name, std::vector{other}); }
  Descriptor& set(Name name, const std::vector<Descriptor>& others);
  Descriptor& finalize();

  template <class T>
  std::vector<T> get(Name name, int64_t most) const {
    std::vector<T> values(most);
    values.resize(get_raw(name, attribute_type<T>(), most, values.data()));
    return values;
  }
  template <class T>
  T get_one(Name name) const {
    return only(name, get<T>(name, 1));
  }
  Descriptor get_one(Name name, cudnnBackendDescriptorType_t type) const { return only(name, get(name, type, 1)); }
  // cuDNN fills descriptors that the caller has created.
  std::vector<Descriptor> get(Name name, cudnnBackendDescriptorType_t type, int64_t most) const;
  cudnnBackendDescriptor_t handle() const { return state_->handle.get(); }

 private:
  struct State {
    std::vector<std::shared_ptr<State>> needed;
    std::shared_ptr<void> handle;
  };

  template <class T>
  static T only(Name name, const std::vector<T>& values) {
    if (values.empty()) fail(Status::unsupported, "cuDNN gives no value for attribute {}", int{name});
    return values.front();
  }

  Descriptor& set_raw(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values);
  int64_t get_raw(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const;

  const Cudnn* api_;
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

}  // namespace hone::impl::cuda
