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

// The capsule is read and not consumed, so it keeps the memory alive.
nb::tuple read_capsule(const nb::capsule& capsule) {
  constexpr uint64_t kReadOnly = 1;
  const bool versioned = PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned") != 0;
  if (!versioned && PyCapsule_IsValid(capsule.ptr(), "dltensor") == 0) throw nb::type_error("no DLPack capsule");
  const auto* outer = versioned ? static_cast<const VersionedTensor*>(capsule.data()) : nullptr;
  if (versioned && outer->major != 1) throw nb::type_error("a version of DLPack other than 1");
  const auto& t = versioned ? outer->tensor : *static_cast<const nb::dlpack::dltensor*>(capsule.data());
  return nb::make_tuple(address(t.data) + t.byte_offset, tuple_of(t.shape, t.ndim), tuple_of(t.strides, t.ndim),
                        nb::make_tuple(t.dtype.code, t.dtype.bits, t.dtype.lanes),
                        versioned && (outer->flags & kReadOnly) != 0);
}

}  // namespace

void bind_tensors(nb::module_& module) { module.def("read_capsule", read_capsule); }

}  // namespace hone::python
