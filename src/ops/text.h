// Problems to and from their one-line text.
#pragma once

#include <array>
#include <complex>
#include <string>
#include <string_view>

#include "ops/problem.h"

namespace hone::impl {

// In the order of their enumerations.
inline constexpr std::array<std::string_view, 2> kOperationNames{"conv", "gemm"};
inline constexpr std::array<std::string_view, 3> kDirectionNames{"fprop", "dgrad", "wgrad"};
inline constexpr std::array<std::string_view, 4> kLayoutNames{"nhwc", "nchw", "nc32hw32", "nc64hw64"};
inline constexpr std::array<std::string_view, 2> kOrderNames{"row", "col"};
inline constexpr std::array<std::string_view, 5> kActivationNames{"none", "relu", "relu6", "silu", "gelu"};

inline std::string_view name(Direction value) { return kDirectionNames.at(static_cast<size_t>(value)); }
inline std::string_view name(Layout value) { return kLayoutNames.at(static_cast<size_t>(value)); }
inline std::string_view name(Order value) { return kOrderNames.at(static_cast<size_t>(value)); }
inline std::string_view name(Activation value) { return kActivationNames.at(static_cast<size_t>(value)); }

Problem parse_problem(std::string_view text);

// Keys in a fixed order, defaults left out, without `name` and `count`.
std::string canonical_text(const Problem& problem);
// The canonical text with `name` and `count`.
std::string labelled_text(const Problem& problem);
// What the store files a problem under: the canonical text with scalars classed as 0, 1 or other.
std::string key_text(const Problem& problem);

// "56x56": the last `rank` sizes.
std::string extents_text(const Spatial& sizes, int rank);
std::string scalar_text(std::complex<double> value);

}  // namespace hone::impl
