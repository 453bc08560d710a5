// The inputs of a listing's line, made as CUTLASS's tests make them, and the hash of a tensor.
//
// The inputs are small whole numbers, drawn from glibc's generator with a fixed seed for each tensor.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/tensors.h"

namespace hone::impl::listing {

// How a random real becomes a whole number. The listings that CUTLASS ships truncate; its present source rounds.
enum class Fill { truncate, round };
inline constexpr std::array<std::string_view, 2> kFillNames{"truncate", "round"};

// A, B or C. C is made, and hashed, even where beta is 0.
std::vector<std::byte> make_input(const Problem& problem, int64_t uid, Fill fill);

// Of the bytes as they lie in memory.
uint32_t hash_bytes(const Tensor& tensor, const void* data);
// Of the values as CUTLASS would hold them, which differs from hone's way for tf32.
uint32_t hash_values(const Tensor& tensor, const std::byte* data);

}  // namespace hone::impl::listing
