#include "backends/cuda/widening.h"

#include <numeric>

namespace hone::impl::cuda {
namespace {

int64_t chunk_of(Type type) { return 16 / bytes_of(type, 1); }

// Elements exist only in the first `size` steps of the loop, counted from `first`.
void limit(gpu::Operand& operand, gpu::Loop loop, int64_t first, int64_t size, int64_t pitch) {
  gpu::Affine position{.origin = -first};
  position.steps[loop] = 1;
  operand.at.steps[loop] = 0;
  operand.bound(position, size, pitch);
}

gpu::Operand add_widened(gpu::Recipe& recipe, gpu::Nest copy) {
  const int64_t chunk = chunk_of(copy.a.type);
  copy.d = recipe.scratch(copy.a.type, copy, copy.batch + copy.row);
  recipe.add("pack", copy, {.kernel = gpu::kernel_source("widen.cu"), .rows = chunk, .width = chunk});
  return copy.d;
}

}  // namespace

bool Widening::applies_to(const Problem& p) {
  return p.is_conv() && p.conv.dir == Direction::fprop && p.conv.rank <= 2 && p.conv.groups == 1 &&
         p.conv.dilation[2] == 1;
}

Widening::Widening(const Problem& problem) : problem_(problem) {
  const ConvShape& s = problem.conv;
  const int64_t chunk = chunk_of(problem.type_a);
  pixel_ = round_up(s.c, chunk / std::gcd(chunk, s.stride[2]));
  const int64_t aligned = chunk / std::gcd(chunk, pixel_);
  width_ = round_up((s.out()[2] - 1) * s.stride[2] + s.filter[2], aligned);
  taps_ = round_up(s.filter[2], aligned);
}

int64_t Widening::bytes() const {
  const ConvShape& s = problem_.conv;
  return bytes_of(problem_.type_a, pixel_ * (s.n * s.in[1] * width_ + s.k * s.filter[1] * taps_));
}

Image Widening::add_copies(gpu::Recipe& recipe, gpu::Nest& product) const {
  using enum gpu::Loop;
  const ConvShape& s = problem_.conv;
  const Image given = image_of(problem_);
  gpu::Nest image;
  image.batch = {kImage, kY};
  image.row = {kX, kChannel};
  image.extents[kImage] = s.n, image.extents[kY] = s.in[1], image.extents[kX] = width_,
  image.extents[kChannel] = pixel_;
  image.a = {.slot = product.a.slot, .type = product.a.type};
  image.a.at.steps[kImage] = given.dims[3].stride, image.a.at.steps[kY] = given.dims[2].stride;
  limit(image.a, kX, s.pad[2], s.in[2], given.dims[1].stride);
  limit(image.a, kChannel, 0, s.c, given.dims[0].stride);

  gpu::Nest filter;
  filter.batch = {kFeature, kTapY};
  filter.row = {kTapX, kChannel};
  filter.extents = product.extents;
  filter.extents[kTapX] = taps_, filter.extents[kChannel] = pixel_;
  filter.a = product.b.value();
  const int64_t tap = filter.a.at.steps[kTapX];
  if (s.flip) filter.a.at.origin += (s.filter[2] - 1) * tap;
  limit(filter.a, kTapX, 0, s.filter[2], s.flip ? -tap : tap);
  limit(filter.a, kChannel, 0, s.c, filter.a.at.steps[kChannel]);

  product.b = add_widened(recipe, filter);
  product.a = add_widened(recipe, image);
  product.a.at.steps[kX] *= s.stride[2];
  product.extents[kTapX] = 1;
  product.extents[kChannel] = channels();
  const gpu::Affine& at = product.a.at;
  Image widened{{{{channels(), 1}, {s.out()[2], at.steps[kX]}, {s.in[1], at.steps[kY]}, {s.n, at.steps[kImage]}}}, s};
  widened.windows.filter[2] = widened.windows.stride[2] = 1;
  widened.windows.pad[2] = 0;
  return widened;
}

}  // namespace hone::impl::cuda
