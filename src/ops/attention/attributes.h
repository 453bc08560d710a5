// The attributes of scaled dot-product attention: D = softmax(scale * Q K^T + mask) V, for each head.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "ops/axes.h"

namespace hone::impl {

// In elements. The features of a token are always adjacent. Where a stride is kDense, `token` is the features, `head`
// is tokens * token, and `batch` is the larger of heads * head and tokens * token. So [B, H, T, D], [B, T, H, D] and
// the slices of a fused QKV product all follow ranges.
struct AttentionStrides {
  int64_t batch = kDense, head = kDense, token = kDense;
  bool operator==(const AttentionStrides&) const = default;
};

// An additive mask has the type of Q. A boolean one has a byte for each score, which is not 0 if the key takes part.
enum class MaskKind { none, additive, boolean };

// What a query gives whose softmax is NaN.
enum class UndefinedRows {
  masked_zero,  // Zeros if all its scores are -inf, and otherwise NaN, as in PyTorch.
  nan,          // NaN, as a plain softmax does.
  zero          // All its weights count as zero, as with Where(IsNaN(p), 0, p).
};

struct AttentionShape {
  int64_t batch = 1, heads = 1, kv_heads = 1, queries = 0, keys = 0, features = 0, value_features = 0;
  double scale = 1;
  bool causal = false;  // Query i sees the keys 0 to i.
  MaskKind mask = MaskKind::none;
  // The mask is dense, of [batch or 1, heads or 1, queries or 1, keys].
  bool mask_batches = false, mask_heads = false, mask_queries = false;
  UndefinedRows undefined = UndefinedRows::masked_zero;
  AttentionStrides q = {}, k = {}, v = {}, d = {};

  // This many consecutive heads of Q share one head of K and V.
  int64_t group() const { return heads / kv_heads; }
};

// In the order of the enumerations.
inline constexpr std::array<std::string_view, 3> kMaskKindNames{"none", "additive", "boolean"};
inline constexpr std::array<std::string_view, 3> kUndefinedRowsNames{"masked_zero", "nan", "zero"};

inline std::string_view name(MaskKind value) { return kMaskKindNames.at(static_cast<size_t>(value)); }
inline std::string_view name(UndefinedRows value) { return kUndefinedRowsNames.at(static_cast<size_t>(value)); }

}  // namespace hone::impl
