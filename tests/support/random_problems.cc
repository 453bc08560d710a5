#include "support/random_problems.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "base/integers.h"
#include "hone/error.hpp"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone::impl {

std::string RandomProblems::conv(bool any_layout) {
  const int64_t rank = pick({1, 2, 2, 2, 3});
  // Half the keys have one value for all axes, as real layers do; Winograd would seldom apply otherwise.
  const auto extents = [&](const auto& draw) {
    std::string text = std::to_string(draw());
    for (int64_t axis = one_in(2) ? rank : 1; axis < rank; ++axis) text += 'x' + std::to_string(draw());
    return text;
  };
  std::string in = std::to_string(between(1, rank == 1 ? 90 : 20));
  for (int64_t axis = 1; axis < rank; ++axis) in = fmt::format("{}x{}", between(1, rank == 2 ? 18 : 7), in);
  const std::string layout =
      any_layout ? pick({"nhwc", "nhwc", "nhwc", "nchw", "nchw", "nc32hw32", "nc64hw64"}) : "nhwc";
  int64_t groups = pick({1, 1, 1, 2, 3}), c = between(1, pick({4, 40, 70})), k = between(1, pick({4, 40, 70}));
  if (one_in(3)) c = round_up(c, 4);
  if (one_in(4)) groups = between(2, 70), c = pick({1, 1, 1, 2, 3, 4, 8}), k = pick<int64_t>({c, c, 1, 2});
  if (layout.size() > 4) groups = pick({1, 1, 2}), c = k = layout == "nc32hw32" ? 32 * between(1, 2) : 64;
  std::string text = fmt::format("conv dir={} in={} layout={}", pick({"fprop", "fprop", "dgrad", "wgrad"}), in, layout);
  text += fmt::format(" groups={} c={} k={} n={}", groups, c * groups, k * groups, one_in(40) ? 0 : pick({1, 1, 2, 3}));
  text += " filter=" + extents([&] { return pick<int64_t>({1, 1, 2, 3, 3, 3, 3, 4, 5, 7, rank == 1 ? 17 : 3}); });
  if (one_in(3)) text += " stride=" + extents([&] { return pick({1, 2, 2, 2, 3, 5}); });
  if (one_in(5)) text += " dilation=" + extents([&] { return between(1, 4); });
  text += " pad=" + extents([&] { return pick({0, 1, 1, 1, 2, 3, 6, -1}); });
  if (one_in(5)) text += " pad_end=" + extents([&] { return between(-2, 4); });
  return text + (one_in(5) ? " flip=1" : "");
}

std::string RandomProblems::gemm() {
  std::string text = "gemm";
  for (const char* key : {"m", "n", "k"}) {
    const int64_t size = between(1, pick({3, 20, 70, *key == 'k' ? 1200 : 200}));
    text += fmt::format(" {}={}", key, *key == 'm' && one_in(40) ? 0 : one_in(3) ? round_up(size, 4) : size);
  }
  for (const char* key : {"a", "b", "d"}) text += one_in(3) ? fmt::format(" {}=col", key) : "";
  if (one_in(3)) text += fmt::format(" batch={}", between(2, 5)), text += pick({"", "", " stride_a=0", " stride_b=0"});
  return text;
}

std::string RandomProblems::types() {
  const std::string dtype =
      pick({"f64", "f32",   "tf32",    "f16",     "bf16", "bf16", "s8",    "u8",   "u8:s8", "u8:s8", "s8:u8",
            "s4",  "u4:s4", "f32:f16", "bf16:s8", "cf64", "cf32", "ctf32", "cf16", "cbf16", "qf32"});
  std::string text = " dtype=" + dtype;
  if (one_in(2))
    text += std::string(" out=") + pick({"f32", "f16", "bf16", "s8", "u8", "s4", "u4", "s32", "f64", "cf32"});
  for (const char* key : {"zero_a", "zero_b", "zero_d"})
    text += one_in(5) ? fmt::format(" {}={}", key, between(-3, 7)) : "";
  if (one_in(5)) text += fmt::format(" out_scale={}", pick({0.5, 0.013, 3.0}));
  return text + (one_in(20) ? " acc=f16" : "");
}

std::string RandomProblems::epilogue() {
  std::string text;
  if (one_in(3)) text += std::string(" alpha=") + pick({"2", "-1", "0.125", "0.3", "0", "1-2i"});
  if (one_in(3)) text += std::string(" beta=") + pick({"1", "1", "-2", "0.7", "0.5i"});
  // Clamps are the most frequent, as the micro-kernels apply them in registers.
  const auto function = [&]() -> std::string {
    return pick({"relu", "relu", "relu", "relu", "relu6", "relu6", "clip", "clip:-0.3:2.5", "clip:-inf:3", "silu",
                 "gelu", "gelu_tanh", "sigmoid", "tanh", "hard_sigmoid", "hard_sigmoid:2:0.25", "hard_swish",
                 "leaky_relu", "leaky_relu:-3"});
  };
  if (one_in(2)) {
    text += " act=" + function();
    for (int further = pick({0, 0, 0, 0, 0, 1, 1, 3}); further > 0; --further) text += ',' + function();
  }
  if (one_in(2)) text += " bias=1";
  for (const char* key : {"scale", "pre_act", "reduce"}) text += one_in(8) ? fmt::format(" {}=1", key) : "";
  return text + (one_in(2) ? " const=b" : "");
}

std::string RandomProblems::gaps(const Problem& problem) {
  std::string text;
  for (const auto& [key, id] : {std::pair{"lda", uid::a}, {"ldb", uid::b}, {"ldd", uid::d}}) {
    const Tensor tensor = tensor_of(problem, id);
    const int64_t least = std::max(tensor.dims[Tensor::kRow].stride, tensor.dims[Tensor::kChannel].stride);
    if (one_in(5)) text += fmt::format(" {}={}", key, least + between(1, 9));
  }
  return text;
}

// Most draws of a key are independent of the others, so some problems have no meaning; those are drawn again.
Problem RandomProblems::next(bool any_type) {
  const auto parsed = [](const std::string& text) -> std::optional<Problem> {
    try {
      return parse_problem(text);
    } catch (const Error&) {
      return std::nullopt;
    }
  };
  for (;;) {
    std::string text = one_in(4) ? gemm() : conv(any_type);
    if (!parsed(text) || parsed(text)->flops() > most_flops_) continue;
    const auto add = [&](const auto& draw) {
      std::string more = draw();
      while (!parsed(text + more)) more = draw();
      text += more;
    };
    if (any_type) add([&] { return types(); });
    add([&] { return epilogue(); });
    add([&] { return gaps(*parsed(text)); });
    return *parsed(text);
  }
}

}  // namespace hone::impl
