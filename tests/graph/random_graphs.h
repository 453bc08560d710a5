// Seeded random graphs, over every operation, type and attribute, and the patterns that the partitioner looks for.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "ops/graph/graph.h"

namespace hone::impl {

// What a random graph may hold.
struct GraphRecipe {
  int steps = 5;  // At most. Each adds an operation or a pattern of several.
  std::vector<Type> types = {Type::f64, Type::f32, Type::f16, Type::bf16,   Type::s64,
                             Type::s32, Type::s8,  Type::u8,  Type::boolean};
  // For a device that lacks some operations. An activation's keyword comes without parameters.
  std::function<bool(std::string_view keyword)> allows = [](std::string_view /*keyword*/) { return true; };
  bool ranges = true, strides = true, empty_tensors = true;
  bool large = false;  // Whether tensors may be large enough to be shared among threads.
};

// It is valid at the lower and at the upper ends of its ranges.
Graph random_graph(uint64_t seed, const GraphRecipe& recipe = {});
// One operation, and what makes its inputs. The keyword is one of op_keywords() that the recipe has the types for.
Graph random_operation(uint64_t seed, std::string_view keyword, const GraphRecipe& recipe = {});
// Values at which the graph is valid, often the ends of the ranges.
SizeValues random_sizes(const Graph& graph, uint64_t seed);

// A small part of a graph, for which `fails` still holds.
Graph shrunk(Graph graph, const std::function<bool(const Graph&)>& fails);

}  // namespace hone::impl
