// A file of an argument's elements: their bytes as they lie in memory, or an array in NumPy's .npy format.
#pragma once

#include <filesystem>

#include "tools/kernel_tuner/kernel/fill.h"

namespace hone::impl {

// Fails unless it holds a whole number of such elements. It reads no more than a header.
size_t count_in_data_file(const std::filesystem::path& path, const ElementType& type);

// An array is taken in C's order, and its numbers are converted. A custom type takes their bytes.
Bytes read_data_file(const std::filesystem::path& path, const Argument& argument);

}  // namespace hone::impl
