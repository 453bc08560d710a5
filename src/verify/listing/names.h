// How a listing spells types and layouts.
#pragma once

#include <array>
#include <string>
#include <string_view>

#include "base/fail.h"
#include "ops/tensors.h"

namespace hone::impl::listing {

// In the order of Type.
inline constexpr std::array<std::string_view, 16> kTypeCodes{"d",  "f", "tf32", "h", "bf16",  "s8", "u8",    "s4",
                                                             "u4", "i", "z",    "c", "ctf32", "ch", "cbf16", "q"};

inline std::string_view code_of(Type type) { return kTypeCodes.at(static_cast<size_t>(type)); }

inline std::string layout_code(const Problem& p, int64_t id) {
  if (!p.is_conv()) return (id == uid::a ? p.gemm.a : id == uid::b ? p.gemm.b : p.gemm.d) == Order::row ? "t" : "n";
  if (p.conv.layout == Layout::nhwc) return p.conv.rank == 3 ? "ndhwc" : "nhwc";
  const int64_t lanes = interleave(p.conv.layout);
  return id == (p.is_wgrad() ? uid::c : uid::b) ? fmt::format("c{0}rsk{0}", lanes) : fmt::format("nc{0}hw{0}", lanes);
}

}  // namespace hone::impl::listing
