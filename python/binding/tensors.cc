// The host program's tensors, as DLPack describes them.
#include <nanobind/ndarray.h>

#include "binding.h"

namespace hone::python {
namespace {

// DLPack's DLManagedTensorVersioned. The older DLManagedTensor starts with its tensor.
struct VersionedTensor {
  uint32_t major, minor;
  void* owner;
  void (*release)(VersionedTensor*);
  uint64_t flags;
  nb::dlpack::dltensor tensor;
};

nb::object tuple_of(const int64_t* numbers, int count) {
  if (numbers == nullptr && count > 0) return nb::none();
  nb::list list;
  for (int i = 0; i < count; ++i) list.append(numbers[i]);
  return nb::tuple(list);
}

struct Exported {
  nb::dlpack::dltensor& tensor;
  bool is_read_only;
};

// The capsule is not consumed, so it keeps the memory alive.
Exported contents_of(const nb::capsule& capsule) {
  constexpr uint64_t kReadOnly = 1;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor") != 0)
    return {*static_cast<nb::dlpack::dltensor*>(capsule.data()), false};
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") == 0) throw nb::type_error("no DLPack capsule");
  auto& outer = *static_cast<VersionedTensor*>(capsule.data());
  if (outer.major != 1) throw nb::type_error("a version of DLPack other than 1");
  return {outer.tensor, (outer.flags & kReadOnly) != 0};
}

nb::tuple read_capsule(const nb::capsule& capsule) {
  const auto [t, is_read_only] = contents_of(capsule);
  return nb::make_tuple(address(t.data) + t.byte_offset, tuple_of(t.shape, t.ndim), tuple_of(t.strides, t.ndim),
                        nb::make_tuple(t.dtype.code, t.dtype.bits, t.dtype.lanes), is_read_only);
}

bool relabel_capsule(const nb::capsule& capsule, uint8_t from, uint8_t to) {
  nb::dlpack::dtype& type = contents_of(capsule).tensor.dtype;
  if (type.code != from || type.bits != 16) return false;
  type.code = to;
  return true;
}

}  // namespace

void bind_tensors(nb::module_& module) {
  module.def("read_capsule", read_capsule);
  module.def("relabel_capsule", relabel_capsule);
}

}  // namespace hone::python
