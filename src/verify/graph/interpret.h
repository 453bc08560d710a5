// Runs a graph through its operations' references, one by one and without any rewriting.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "ops/graph/array.h"
#include "ops/graph/graph.h"
#include "ops/parallel_for.h"

namespace hone::impl {

// Returns the outputs by uid. `elements_of` is asked for each input and constant when it is first needed, and a tensor
// is dropped after its last use. Throws Status::invalid if the sizes do not suit the graph or an index is out of range.
std::map<int64_t, Array> interpret(const Graph& graph, const SizeValues& sizes,
                                   const std::function<Array(const Port&)>& elements_of,
                                   const ParallelFor& parallel_for, bool permits_int8 = false);

// The elements of a port, from host memory that has the port's strides.
Array read_port(const Graph& graph, const SizeValues& sizes, const Port& port, const void* data);
// The bytes from a port's first element to its last.
size_t port_bytes(const Graph& graph, const SizeValues& sizes, const Port& port);
// Calls visit(offset) for each element of a port, with the last axis the fastest. An offset counts elements.
void for_each_offset(const Graph& graph, const SizeValues& sizes, const Port& port,
                     const std::function<void(int64_t)>& visit);

}  // namespace hone::impl
