// A nest as a matrix product, in register tiles or through local memory. Several engines have one as a stage.
#pragma once

#include "backends/gpu/algorithm.h"

namespace hone::impl::gpu {

// The knobs, by their place in a Config. An engine's own come after them. Tags name them as follows.
//   items            The work-items of a work-group that shares local memory (kernels/block.cl), or 0 for a product in
//                    registers alone (kernels/tile.cl).
//   rows             The rows of a work-item's tile.
//   width, vectors   The tile has so many vectors of columns, each of this width.
//   depth            The terms of one step, and so the most that one load takes.
//   split            The runs into which each sum is cut. A further stage adds them up.
//   b                Whether B is packed first.
//   sums             With f16, it multiplies and adds in f16. The runs of a split sum and the epilogue stay in f32.
enum ProductKnob { kItems, kRows, kWidth, kVectors, kDepth, kSplits, kPackB, kHalves, kProductKnobs };

std::vector<Knob> product_knobs(const Setting& setting, const Sizes& sizes, const Access& access);
std::optional<Cost> product_cost(const Setting& setting, const Sizes& sizes, const Access& access,
                                 const Config& config);
// The columns in a panel of a packed B.
int64_t panel_of(const Sizes& sizes, const Config& config);
// Packs B if the knob says so, and adds the product.
void add_product(Recipe& recipe, Nest nest, const Config& config);

inline constexpr std::array<std::string_view, 2> kPackNames{"direct", "packed"};

}  // namespace hone::impl::gpu
