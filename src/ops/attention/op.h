// Scaled dot-product attention in a graph.
#pragma once

#include <optional>

#include "ops/attention/attributes.h"

namespace hone::impl {

// The inputs are q [B, H, Tq, D], k [B, Hk, Tk, D] and v [B, Hk, Tk, Dv], where Hk divides H, and an optional mask that
// broadcasts to [B, H, Tq, Tk]. The mask is boolean, or has q's type and is added. D and Dv are fixed.
// The result is softmax(scale * q k^T + mask) v, of [B, H, Tq, Dv]. A key takes part where a boolean mask is true.
struct AttentionOp {
  std::optional<double> scale = {};  // 1 / sqrt(D) if absent.
  bool causal = false;               // Query i sees the keys 0 to i.
  UndefinedRows undefined = UndefinedRows::masked_zero;
};

}  // namespace hone::impl
