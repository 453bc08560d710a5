// The text and the shape rule of resizing.
#include <cmath>

#include "ops/graph/definition.h"

namespace hone::impl {
namespace {

// In the order of the enumerations.
constexpr std::array<std::string_view, 3> kResizeModeNames{"nearest", "linear", "cubic"};
constexpr std::array<std::string_view, 4> kResizeCoordinatesNames{"half_pixel", "pytorch_half_pixel", "align_corners",
                                                                  "asymmetric"};
constexpr std::array<std::string_view, 4> kResizeRoundingNames{"half_down", "half_up", "floor", "ceil"};

// The product, rounded down. A named size can only be multiplied by a fraction of whole numbers.
Size scaled_size(const Size& size, double scale) {
  constexpr int64_t kDenominator = 1024;
  const int64_t largest = size.is_open() ? size.least() : size.most();
  if (scale <= 0 || scale * double(largest) > double(kMostGraphElements) || scale > double(kMostGraphElements))
    invalid("the scale {} is out of range", scale);
  if (size.fixed()) return int64_t(double(*size.fixed()) * scale);
  const double numerator = scale * kDenominator;
  if (numerator != std::floor(numerator))
    invalid("a scale of {} for the size {} needs the key 'sizes' too", scale, size);
  return size * int64_t(numerator) / kDenominator;
}

struct ResizeOpDefinition final : OpDefinition<ResizeOp> {
  std::string keyword(const ResizeOp& /*op*/) const override { return "resize"; }

  void attributes(ResizeOp& op, Attributes& keys) const override {
    Resampling& how = op.resampling;
    keys.optional("sizes", op.sizes);
    keys.optional("scales", how.scales);
    keys.choice("mode", how.mode, kResizeModeNames);
    keys.choice("coordinates", how.coordinates, kResizeCoordinatesNames);
    keys.choice("rounding", how.rounding, kResizeRoundingNames);
    keys.optional("cubic_a", how.cubic_a, Resampling().cubic_a);
    // The text may give one number for all axes, and scales without sizes.
    if (keys.input() == nullptr || keys.input()->size() < 3) return;
    const size_t axes = keys.input()->size() - 2;
    if (how.scales.size() == 1) how.scales = std::vector(axes, how.scales[0]);
    if (op.sizes.size() == 1) op.sizes = Shape(axes, op.sizes[0]);
    if (!op.sizes.empty() || how.scales.size() != axes) return;
    for (size_t axis = 0; axis < axes; ++axis)
      op.sizes.push_back(scaled_size((*keys.input())[2 + axis], how.scales[axis]));
  }

  void infer(const ResizeOp& op, ShapeRule& rule) const override {
    rule.require_one_input();
    rule.require_one_real_type();
    rule.require_rank(0, 3, 2 + kAxes, "the image");
    const size_t axes = rule.rank() - 2;
    const std::vector<double>& scales = op.resampling.scales;
    if (op.sizes.size() != axes || (!scales.empty() && scales.size() != axes))
      invalid("it needs sizes or scales, with one number for each of the {} spatial axes", axes);
    for (const double scale : scales) {
      if (!std::isnormal(scale) || scale < 0) invalid("a scale must be positive and finite, not {}", scale);
    }
    if (!std::isfinite(op.resampling.cubic_a)) invalid("cubic_a must be finite");
    Shape shape = rule.shape();
    for (size_t axis = 2; axis < shape.size(); ++axis) {
      rule.require(shape[axis] - 1, "axis {} of the image is empty", axis);
      shape[axis] = op.sizes[axis - 2];
    }
    rule.add_output(rule.type(), std::move(shape));
  }
};

constexpr ResizeOpDefinition kResizeOpDefinition;

}  // namespace

const OpDefinition<ResizeOp>& op_definition(const ResizeOp& /*op*/) { return kResizeOpDefinition; }

}  // namespace hone::impl
