// Hopper's copy engine, as cuda.h and the PTX manual's "Tensors" describe it.
#pragma once

#include <cstddef>
#include <span>

#include "model.h"

namespace mock {

// Of the box that a map moves.
size_t box_bytes(const TensorMap& map);
// Both return false if the map is not one that the driver made, or the box lies wrongly in shared memory.
// `taps` is null unless the instruction is for windows.
bool load_box(const TensorMap& map, Corner corner, const int* taps, std::span<std::byte> shared, unsigned to);
bool store_box(const TensorMap& map, Corner corner, std::span<std::byte> shared, unsigned from);

}  // namespace mock
