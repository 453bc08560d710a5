// The module hone._core. hone/_core.pyi states its interface. It holds only what Python cannot do, or not fast.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>

namespace hone::python {

namespace nb = nanobind;

using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

// Addresses cross the border as integers.
inline void* pointer(uintptr_t address) { return reinterpret_cast<void*>(address); }  // NOLINT(*-no-int-to-ptr)
inline uintptr_t address(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

void bind_plans(nb::module_& module);
void bind_graphs(nb::module_& module);
void bind_measurer(nb::module_& module);
void bind_tensors(nb::module_& module);
void bind_signature(nb::module_& module);
void bind_openmp(nb::module_& module);

}  // namespace hone::python
