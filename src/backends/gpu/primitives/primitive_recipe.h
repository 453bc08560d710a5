// A primitive of a graph as a list of stages, whose kernels start with kernels/primitive.cl.
//
// The stages have fixed work-groups and no knobs. Their axes are sorted and joined before they become macros, so equal
// steps share one program. Every buffer of a graph starts at a multiple of 16 bytes, so the width of their vectors
// follows from a view's offset and strides (vectors.h).
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "backends/gpu/recipe.h"
#include "engine/primitive.h"

namespace hone::impl::gpu {

// Beside the uids of a launch, a stage's slot may name the workspace or the recipe's table.
constexpr int64_t kPartialsUid = -1, kTableUid = -2;

// With this many work-groups for each unit, a GPU is busy.
constexpr int64_t kGroupsOfAUnit = 4;

struct StageTensor {
  size_t argument;
  Slot slot;
  Type type;
  int64_t alignment = 1;  // As in Strided.
};

// The primitive's own tensors, each as the argument that has the number of its uid.
std::vector<StageTensor> tensors_of(const Primitive& primitive);

class PrimitiveRecipe {
 public:
  // No work-group gets more than `most_items`, which is a power of two. Throws Status::unsupported, naming what the
  // device lacks. Primitives that differ only in the order or the grouping of their axes get the same source.
  PrimitiveRecipe(const Primitive& primitive, const Traits& traits, int64_t most_items);

  std::vector<Stage> stages;
  int64_t workspace = 0;
  std::vector<std::byte> table;  // Numbers that the host has worked out for the kernels to read.

 private:
  struct Line {
    int64_t groups, items;
  };

  void write(const Primitive& primitive, const MapStep& step);
  void write(const Primitive& primitive, const ReduceStep& step);
  void write(const Primitive& primitive, const NormalizeStep& step);
  void write(const Primitive& primitive, const PoolStep& step);
  void write(const Primitive& primitive, const ResizeStep& step);
  [[noreturn]] static void write(const Primitive& primitive, const GatherStep& step);

  // The type in which kernels hold a value of this one: f32, f64, s32 or s64. Throws if the device lacks it.
  Type value_type(Type type) const;
  // Its name in a kernel.
  std::string_view value_source(Type type) const;
  // Enough work-items for `count`, of which each takes `each`.
  Line line_for(int64_t count, int64_t each = 1) const;
  Slot reserve(Type type, int64_t count);
  // The kernel is the file that is named as `kind`. None of its indices and places is larger than `reach`.
  void add(std::string_view kind, std::string macros, const std::vector<StageTensor>& tensors, Line line, double reach);

  Traits traits_;
  int64_t most_items_, reserved_ = 0;
};

}  // namespace hone::impl::gpu
