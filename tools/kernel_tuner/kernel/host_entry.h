// The function through which hone calls a kernel in C or C++, and the check of the types that it passes.
#pragma once

#include <functional>
#include <string>

#include "tools/kernel_tuner/kernel/toolchain.h"

namespace hone::impl {

// The source of `void hone_entry(void* const* arguments)`, to follow the kernel's. It takes a pointer for each argument
// that is not local. In C++ it does not compile if a parameter points to numbers of another type.
std::string host_entry(const Order& order);

// The same check for C, given the compiler's `warnings` on the entry. `warnings_on` compiles another text in its place.
void require_pointer_types(const Order& order, const std::string& warnings,
                           const std::function<std::string(const std::string&)>& warnings_on);

}  // namespace hone::impl
