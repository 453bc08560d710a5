// The operations of a graph on quantised numbers.
#pragma once

#include <cstdint>

#include "ops/window.h"

namespace hone::impl {

// round(x / scale) + zero, saturated to the zero point's type, which is u8 or s8. The inputs come in that order and
// broadcast, so a scale may be given for the tensor or for each channel. The first two are f32. NaN gives any value.
struct QuantizeOp {};

// (x - zero) * scale, in f32. The inputs are x, the scale and the zero point, and they broadcast. x and the zero point
// are both u8, s8 or s32.
struct DequantizeOp {};

// These two give exact sums in s32. The inputs are two tensors of u8 or s8, shaped as for the real operation, and the
// zero point of the first, which is a scalar of its type. A matrix has at least two axes. Both factors count less
// their zero points, and padding adds nothing. Scales by which such sums are multiplied must be finite.
struct IntegerConvOp {
  Window window;
  int64_t groups = 1;
  int64_t zero_b = 0;
};

struct IntegerMatmulOp {
  int64_t zero_b = 0;
};

// a [..., k] times the weights scale * (code - zero) + offset, which gives [..., n]. The inputs are:
//
//   a         f32, f16 or bf16.
//   codes     Unsigned, as u8 [n, k * bits / 8]. Codes of 4 bits lie two to a byte, the earlier in the low half.
//   scales    Finite, as f32 [n, groups].
//   offsets   Optional, and like the scales.
//
// `bits` is 4 or 8. The text must give `group`, which is a multiple of 16 or all of k.
struct GroupedMatmulOp {
  int64_t bits = 4, group = 0, zero = 0;
  bool int8 = false;  // Whether a may be rounded as with math=int8.
};

}  // namespace hone::impl
