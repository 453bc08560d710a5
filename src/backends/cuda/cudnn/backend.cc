#include "backends/cuda/cudnn/backend.h"

#include <algorithm>
#include <filesystem>

#include "backends/cuda/libraries.h"
#include "base/fail.h"

namespace hone::impl::cuda {

Cudnn::Cudnn(const std::string& folders)
    : library(
          open_library(folders, {"libcudnn.so.9"}, "install cuDNN 9, or name its folder with cuda_libraries=PATH")) {
  // cuDNN loads its parts when it first needs them, and aborts the process if one is missing.
  const std::string beside = std::filesystem::path(library.path()).parent_path();
  for (const char* part : {"graph", "ops", "cnn", "heuristic", "engines_precompiled", "engines_runtime_compiled"}) {
    open_library(beside, {fmt::format("libcudnn_{}.so.9", part)}, "this installation of cuDNN is incomplete");
  }
}

void Cudnn::check(cudnnStatus_t code, std::string_view call) const {
  if (code == CUDNN_STATUS_SUCCESS) return;
  const bool lacking = code == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED ||
                       code == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  const bool unsupported = CUDNN_STATUS_CATEGORY(code) == CUDNN_STATUS_NOT_SUPPORTED;
  fail(lacking       ? Status::out_of_memory
       : unsupported ? Status::unsupported
                     : Status::device_error,
       "cuDNN: {} failed with {}", call, cudnnGetErrorString(code));
}

Descriptor::Descriptor(const Cudnn& api, cudnnBackendDescriptorType_t type) : api_(&api) {
  cudnnBackendDescriptor_t created = nullptr;
  api.check(api.cudnnBackendCreateDescriptor(type, &created), "cudnnBackendCreateDescriptor");
  state_->handle.reset(created, api.cudnnBackendDestroyDescriptor);
}

Descriptor& Descriptor::set_raw(Name name, cudnnBackendAttributeType_t type, int64_t count, const void* values) {
  const cudnnStatus_t code = api_->cudnnBackendSetAttribute(handle(), name, type, count, values);
  if (code != CUDNN_STATUS_SUCCESS) api_->check(code, fmt::format("setting attribute {}", int{name}));
  return *this;
}

int64_t Descriptor::get_raw(Name name, cudnnBackendAttributeType_t type, int64_t most, void* values) const {
  int64_t count = 0;
  api_->check(api_->cudnnBackendGetAttribute(handle(), name, type, most, &count, values),
              fmt::format("getting attribute {}", int{name}));
  return std::clamp<int64_t>(count, 0, most);
}

Descriptor& Descriptor::set(Name name, const std::vector<Descriptor>& others) {
  std::vector<cudnnBackendDescriptor_t> handles;
  for (const Descriptor& other : others) {
    handles.push_back(other.handle());
    state_->needed.push_back(other.state_);
  }
  return set_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, std::ssize(handles), handles.data());
}

Descriptor& Descriptor::finalize() {
  api_->check(api_->cudnnBackendFinalize(handle()), "cudnnBackendFinalize");
  return *this;
}

std::vector<Descriptor> Descriptor::get(Name name, cudnnBackendDescriptorType_t type, int64_t most) const {
  std::vector<Descriptor> results;
  std::vector<cudnnBackendDescriptor_t> handles(most);
  for (cudnnBackendDescriptor_t& each : handles) {
    each = results.emplace_back(*api_, type).handle();
    results.back().state_->needed.push_back(state_);
  }
  results.erase(results.begin() + get_raw(name, CUDNN_TYPE_BACKEND_DESCRIPTOR, most, handles.data()), results.end());
  return results;
}

}  // namespace hone::impl::cuda
