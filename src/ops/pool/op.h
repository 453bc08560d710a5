// Pooling of floating-point images [N, C, axes]. max_pool also takes u8 and s8, whose lowest value then stands for
// minus infinity.
#pragma once

#include "ops/window.h"

namespace hone::impl {

// A maximum keeps NaN, and ignores the padding.
enum class Pooling { max, average };

// The text must give `filter`. By default the stride and the dilation are 1, `pad` is 0, and `pad_end` is `pad`.
// Without `ceil`, there are as many outputs as a convolution has. An average divides by the window's elements in the
// image, unless `count_pad` is set. A window without any element of the image gives minus infinity, or an average of 0.
struct PoolOp {
  Pooling kind = Pooling::max;
  Extents filter{1};
  Window window = {};
  bool ceil = false;       // Whether a last window counts that reaches beyond pad_end but starts before the image ends.
  bool count_pad = false;  // Whether an average divides by the taps in the padding too, but not those beyond it.
};

// Over all spatial axes, which keep a size of 1.
struct GlobalPoolOp {
  Pooling kind = Pooling::average;
};

}  // namespace hone::impl
