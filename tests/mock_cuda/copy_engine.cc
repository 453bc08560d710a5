#include "copy_engine.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "mock.h"

namespace mock {
namespace {

// What the stand-in keeps in a CUtensorMap. Only four dimensions and boxes of three are modelled.
struct Map {
  std::byte* address;
  std::array<int64_t, 4> strides;
  std::array<int, 4> extents;
  std::array<int, 2> lower, upper, steps;
  int element, line, lines, planes;
  unsigned swizzle;  // The bytes of a line if it is swizzled, and otherwise 0.
  bool rounds, windows;
};
static_assert(sizeof(Map) <= sizeof(TensorMap) && sizeof(TensorMap) == sizeof(CUtensorMap));

Map decoded(const TensorMap& map) {
  Map own{};
  std::memcpy(&own, &map, sizeof own);
  return own;
}

CUresult encode(CUtensorMap* encoded, Map map, CUtensorMapDataType type, cuuint32_t rank, const cuuint64_t* extents,
                const cuuint64_t* strides, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                CUtensorMapFloatOOBfill fill) {
  if (!has_context()) return CUDA_ERROR_INVALID_CONTEXT;
  map.rounds = type == CU_TENSOR_MAP_DATA_TYPE_TFLOAT32;
  map.element = type == CU_TENSOR_MAP_DATA_TYPE_UINT16 ? 2 : 4;
  map.swizzle = swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16U << swizzle;
  bool valid = rank == 4 && reinterpret_cast<uintptr_t>(encoded) % 64 == 0 &&
               reinterpret_cast<uintptr_t>(map.address) % 16 == 0 && interleave == CU_TENSOR_MAP_INTERLEAVE_NONE &&
               fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE &&
               (map.swizzle == 0 ? map.line * map.element % 16 == 0 && map.line <= 256
                                 : map.line * map.element == int(map.swizzle)) &&
               map.planes > 0 && map.planes <= 256 && map.lines > 0 && map.lines <= (map.windows ? 1024 : 256);
  for (size_t i = 0; valid && i < map.extents.size(); ++i) {
    map.extents[i] = int(extents[i]);
    map.strides[i] = i == 0 ? map.element : int64_t(strides[i - 1]);
    valid = extents[i] > 0 && (i == 0 || (strides[i - 1] % 16 == 0 && strides[i - 1] < 1ULL << 40U));
  }
  std::memcpy(encoded, &map, sizeof map);
  return valid ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// The windows run along x, then along y, and then through the images.
void next_window(const Map& map, Corner& corner) {
  for (size_t i = 0; i < 2; ++i) {
    if ((corner.at[1 + i] += map.steps[i]) < map.extents[1 + i] + map.upper[i]) return;
    corner.at[1 + i] = map.lower[i];
  }
  ++corner.at[3];
}

// Calls visit(in shared memory, in global memory) for each element. The second is null outside the tensor.
template <class Visit>
bool walk(const Map& map, Corner corner, const int* taps, std::span<std::byte> shared, unsigned start, Visit visit) {
  const unsigned line_bytes = map.line * map.element;
  if (map.address == nullptr || map.windows != (taps != nullptr) || start % std::max(128U, 8 * map.swizzle) != 0 ||
      corner.at[0] * map.element % 16 != 0 || start + map.planes * map.lines * line_bytes > shared.size())
    return false;
  for (size_t i = 0; i < 2 && map.windows; ++i) {
    if (corner.at[1 + i] < map.lower[i] || corner.at[1 + i] >= map.extents[1 + i] + map.upper[i]) return false;
  }
  for (int line = 0; line < map.planes * map.lines; ++line) {
    for (int i = 0; i < map.line; ++i) {
      std::byte* global = map.address;
      for (size_t dim = 0; dim < 4 && global != nullptr; ++dim) {
        const int index = corner.at[dim] + (dim == 0 ? i : dim < 3 && map.windows ? taps[dim - 1] : 0);
        global = index >= 0 && index < map.extents[dim] ? global + index * map.strides[dim] : nullptr;
      }
      if (global != nullptr && !is_device_memory(global, map.element)) return false;
      visit(&shared[swizzled(start + line * line_bytes + i * map.element, map.swizzle)], global);
    }
    map.windows ? next_window(map, corner) : void(++corner.at[1]);
    if (!map.windows && (line + 1) % map.lines == 0) corner.at[1] -= map.lines, ++corner.at[2];
  }
  return true;
}

}  // namespace

size_t box_bytes(const TensorMap& map) {
  const Map own = decoded(map);
  return size_t(own.element) * own.line * own.lines * own.planes;
}

bool load_box(const TensorMap& map, Corner corner, const int* taps, std::span<std::byte> shared, unsigned to) {
  const Map own = decoded(map);
  return walk(own, corner, taps, shared, to, [&](std::byte* local, const std::byte* global) {
    uint32_t bits = 0;
    if (global != nullptr) std::memcpy(&bits, global, own.element);
    if (own.rounds) bits = std::bit_cast<uint32_t>(float(as_tf32(std::bit_cast<float>(bits))));
    std::memcpy(local, &bits, own.element);
  });
}

bool store_box(const TensorMap& map, Corner corner, std::span<std::byte> shared, unsigned from) {
  Map own = decoded(map);
  own.extents[0] = (own.extents[0] * own.element + 15) / 16 * 16 / own.element;  // It writes whole chunks.
  return std::ranges::min(corner.at) >= 0 &&
         walk(own, corner, nullptr, shared, from, [&](const std::byte* local, std::byte* global) {
           if (global != nullptr) std::memcpy(global, local, own.element);
         });
}

}  // namespace mock

CUresult cuTensorMapEncodeTiled(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                const cuuint32_t* boxDim, const cuuint32_t* elementStrides,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion /*l2Promotion*/, CUtensorMapFloatOOBfill oobFill) {
  if (boxDim[3] * elementStrides[1] != 1) return CUDA_ERROR_INVALID_VALUE;
  mock::Map map{};
  map.address = static_cast<std::byte*>(globalAddress), map.line = int(boxDim[0]), map.lines = int(boxDim[1]);
  map.planes = int(boxDim[2]);
  return mock::encode(tensorMap, map, tensorDataType, tensorRank, globalDim, globalStrides, interleave, swizzle,
                      oobFill);
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap* tensorMap, CUtensorMapDataType tensorDataType, cuuint32_t tensorRank,
                                 void* globalAddress, const cuuint64_t* globalDim, const cuuint64_t* globalStrides,
                                 const int* pixelBoxLowerCorner, const int* pixelBoxUpperCorner,
                                 cuuint32_t channelsPerPixel, cuuint32_t pixelsPerColumn,
                                 const cuuint32_t* elementStrides, CUtensorMapInterleave interleave,
                                 CUtensorMapSwizzle swizzle, CUtensorMapL2promotion /*l2Promotion*/,
                                 CUtensorMapFloatOOBfill oobFill) {
  mock::Map map{};
  map.address = static_cast<std::byte*>(globalAddress), map.line = int(channelsPerPixel),
  map.lines = int(pixelsPerColumn);
  map.planes = 1;
  map.windows = true;
  for (size_t i = 0; i < 2; ++i) {
    const int lower = map.lower[i] = pixelBoxLowerCorner[i], upper = map.upper[i] = pixelBoxUpperCorner[i];
    map.steps[i] = int(elementStrides[1 + i]);
    if (std::min(lower, upper) < -128 || std::max(lower, upper) > 127 || int(globalDim[1 + i]) + upper <= lower ||
        map.steps[i] < 1 || map.steps[i] > 8)
      return CUDA_ERROR_INVALID_VALUE;
  }
  return mock::encode(tensorMap, map, tensorDataType, tensorRank, globalDim, globalStrides, interleave, swizzle,
                      oobFill);
}
