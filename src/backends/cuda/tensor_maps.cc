#include "backends/cuda/tensor_maps.h"

#include <algorithm>

#include "backends/gpu/macros.h"

namespace hone::impl::cuda {
namespace {

constexpr int64_t kMapAlignment = 16;

gpu::Loops unsplit(gpu::Loops loops) {
  std::erase(loops, gpu::kSplit);
  return loops;
}

// A dimension along which the operand does not move gets an extent of 1.
std::optional<gpu::TensorMap> strided_map(const Problem& problem, const gpu::Nest& nest, const gpu::Operand& x,
                                          gpu::Argument argument, const std::array<gpu::Loops, 4>& indices) {
  if (x.at.origin != 0 || !x.bounds.empty() || gpu::alignment_of(problem, x) < kMapAlignment) return std::nullopt;
  gpu::TensorMap map{argument, x.type, {}};
  for (size_t i = 0; i < indices.size(); ++i) {
    const std::vector<Dim> digits = nest.digits(indices[i], x.at);
    if (digits.size() > 1) return std::nullopt;
    map.dims[i] = digits.empty() || (i == 3 && digits[0].stride == 0) ? Dim{1, 0} : digits[0];
    const auto [extent, stride] = map.dims[i];
    const int64_t bytes = bytes_of(x.type, stride);
    const bool fits = i == 0 ? stride == 1 : bytes > 0 && bytes % kMapAlignment == 0 && bytes < int64_t{1} << 40;
    if (extent > 1 && (!fits || double(extent) >= gpu::kNarrowReach)) return std::nullopt;
  }
  return map;
}

std::optional<FactorMap> matrix_map(const Problem& problem, const gpu::Nest& nest, const gpu::Operand& x,
                                    gpu::Argument argument, const gpu::Loops& lines) {
  const gpu::Loops batch = unsplit(nest.batch);
  if (const auto map = strided_map(problem, nest, x, argument, {nest.channel, lines, nest.tap, batch}))
    return FactorMap{*map};
  // Tensor cores transpose only elements of 16 bits.
  const auto map = strided_map(problem, nest, x, argument, {lines, nest.channel, nest.tap, batch});
  return map && bits(x.type) == 16 ? std::optional(FactorMap{*map, true}) : std::nullopt;
}

// The image itself, and not its windows.
std::pair<gpu::Nest, gpu::Operand> plain_pixels(const gpu::Nest& nest, const Image& image) {
  constexpr std::array kLoops{gpu::kChannel, gpu::kX, gpu::kY, gpu::kImage};
  gpu::Nest pixels;
  gpu::Operand x{.slot = nest.a.slot, .type = nest.a.type};
  for (size_t i = 0; i < kLoops.size(); ++i) {
    pixels.extents[kLoops[i]] = image.dims[i].extent;
    x.at.steps[kLoops[i]] = image.dims[i].stride;
  }
  return {pixels, x};
}

}  // namespace

Image image_of(const Problem& problem) {
  const auto dims = tensor_of(problem, uid::a).dims;
  return {{dims[Tensor::kChannel], dims[Tensor::kSpatial + 2], dims[Tensor::kSpatial + 1], dims[Tensor::kOuter]},
          problem.conv};
}

// The limits are those that cuda.h gives for cuTensorMapEncodeIm2col().
std::optional<FactorMap> map_of_image(const Problem& problem, const gpu::Nest& nest, const Image& image) {
  constexpr int64_t kFarthestCorner = 127, kLongestStride = 8;
  auto [pixels, x] = plain_pixels(nest, image);
  const auto map = strided_map(problem, pixels, x, gpu::kA, {{{gpu::kChannel}, {gpu::kX}, {gpu::kY}, {gpu::kImage}}});
  if (!map) return std::nullopt;

  FactorMap result{*map};
  gpu::TensorMap::Windows& windows = result.map.windows.emplace();
  const auto define = [&](const std::string& name, std::string_view index, const gpu::Affine& value) {
    const std::vector<Dim> digits = nest.digits(index == "row" ? nest.row : nest.tap, value);
    result.window_macros += gpu::define(fmt::format("{}({})", name, index),
                                        fmt::format("({}{})", value.origin, gpu::terms_of(digits, index)));
  };
  gpu::add_windows(x, image.windows, {Dim{1, 0}, image.dims[2], image.dims[1]});
  for (size_t i = 0; i < 2; ++i) {
    const gpu::Bound& bound = x.bounds[kAxes - 1 - i];
    const size_t output = gpu::kX - i, tap = gpu::kTapX - i;
    const int64_t reach = bound.position.steps[tap] * (nest.extents[tap] - 1);
    windows.stride[i] = bound.position.steps[output];
    windows.first[i] = bound.position.origin + std::min<int64_t>(reach, 0);
    windows.last[i] = windows.first[i] + (nest.extents[output] - 1) * windows.stride[i];
    if (bound.divisor != 1 || windows.stride[i] > kLongestStride ||
        std::max({std::abs(windows.first[i]), std::abs(windows.last[i] + 1 - bound.size), std::abs(reach)}) >
            kFarthestCorner)
      return std::nullopt;
    gpu::Affine start{.origin = windows.first[i]}, offset{.origin = bound.position.origin - windows.first[i]};
    start.steps[output] = windows.stride[i];
    offset.steps[tap] = bound.position.steps[tap];
    define(i == 0 ? "X_OF" : "Y_OF", "row", start);
    define(i == 0 ? "X_OF_TAP" : "Y_OF_TAP", "tap", offset);
  }
  define("IMAGE_OF", "row", nest.dense({gpu::kImage}));
  return result;
}

std::optional<FactorMap> map_of_a(const Problem& problem, const gpu::Nest& nest) {
  if (auto map = matrix_map(problem, nest, nest.a, gpu::kA, nest.row); map && nest.count(nest.tap) == 1) return map;
  if (!problem.is_conv() || problem.is_wgrad() || problem.conv.rank > 2) return std::nullopt;
  return map_of_image(problem, nest, image_of(problem));
}

std::optional<FactorMap> map_of_b(const Problem& problem, const gpu::Nest& nest) {
  return matrix_map(problem, nest, nest.b.value(), gpu::kB, nest.column);
}

std::optional<gpu::TensorMap> map_of_d(const Problem& problem, const gpu::Nest& nest) {
  return strided_map(problem, nest, nest.d, gpu::kD, {nest.column, nest.row, {gpu::kSplit}, unsplit(nest.batch)});
}

std::optional<gpu::TensorMap> map_of_pixels(const Problem& problem, const gpu::Nest& nest) {
  return strided_map(problem, nest, nest.d, gpu::kD, {nest.column, {gpu::kX}, {gpu::kY}, {gpu::kImage}});
}

std::optional<gpu::TensorMap> map_of_image_lines(const Problem& problem, const gpu::Nest& nest) {
  const auto [pixels, x] = plain_pixels(nest, image_of(problem));
  return strided_map(problem, pixels, x, gpu::kA, {{{gpu::kX, gpu::kChannel}, {}, {gpu::kY}, {gpu::kImage}}});
}

}  // namespace hone::impl::cuda
