// Primitives that between them take every path of the GPU's kernels. Each costs a compilation, so they are few.
#pragma once

#include <string>
#include <vector>

#include "engine/primitive.h"

namespace hone::impl {

struct GpuCase {
  std::string name;
  Primitive primitive;
  // About one element in so many is NaN, infinite, 0 or at an end of its type. None is if this is 0.
  int extremes = 0;
  double mean = 0;        // Of the first input.
  bool in_place = false;  // Whether the output is the first input.
};

// Without gaps. `order` lists the axes from the outermost in memory, and is theirs by default.
Strided laid_out(Type type, const std::vector<int64_t>& extents, std::vector<size_t> order = {});

// Every function and cast, several to a program.
std::vector<GpuCase> gpu_function_cases();
// The last is large enough to keep so many units of a device busy.
std::vector<GpuCase> gpu_map_cases(int64_t units);
std::vector<GpuCase> gpu_reduce_cases();
std::vector<GpuCase> gpu_normalize_cases();
std::vector<GpuCase> gpu_image_cases();
// In the others, tensors are aligned only to an element, and so a work-item takes no vectors.
std::vector<GpuCase> gpu_vector_cases();

}  // namespace hone::impl
