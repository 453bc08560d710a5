// The system's C or C++ compiler, and what it says of the files that it reads.
//
// The files of a build in C or C++ are those that the compiler's -M and the linker's --trace list. For OpenCL and CUDA,
// the system's compiler lists the headers if the source includes anything. Results are not stored without that
// compiler, or if an #include takes a macro while a #define has #, ## or < with which to make a name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/kernel_tuner/kernel/toolchain.h"

namespace hone::impl {

// The words of $CXX for C++ and CUDA, and else of $CC. The first is the program's path. Fails if there is none.
std::vector<std::string> system_compiler(Language language);

// With -M or -MD, these make the compiler list what it has read on its standard output.
inline const std::vector<std::string> kListingOptions{"-MF", "-", "-MT", "hone"};

// The files in that listing, and those that the order's options name. Nothing if the compiler made no listing.
std::optional<Paths> files_read(const Order& order, const std::string& listing);

// OpenCL's compilers and NVRTC have no -M, so the system's preprocessor is given the source with the `macros` that they
// predefine, each as NAME=BODY. A driver has macros of its own too, so its named_headers() count as well.
// Nothing if there is no preprocessor, or if those cannot be told.
std::optional<Paths> files_read_on_device(const Order& order, const std::vector<std::string>& macros);

}  // namespace hone::impl
