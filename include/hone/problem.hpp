// What to compute: Z = alpha * scale * op(A, B) + beta * C + bias, and D = act(Z). Each field is the key of the same
// name in problem text, and docs/problems.md gives the meanings.
//
//   Tensor                      Is used          Holds
//   A, B, D                     always           See Conv and Gemm.
//   C                           unless beta=0    As D. It may be bound to exactly D's memory.
//   PRE_ACT                     with pre_act=1   Z, as D.
//   BIAS, SCALE                 bias=1, scale=1  One for each channel: f32, or f64 for f64, or complex or quaternion.
//   REDUCED                     with reduce=1    Each channel's sum of act(Z) before rounding, in f32.
//   GROUP_SCALE, GROUP_OFFSET   group, offset=1  For each column of B, an f32 for each of its groups.
//
// The channels are k for fprop, c for dgrad and n for gemm, and wgrad has none. No output may overlap another tensor,
// but tensors may lie in each other's gaps, which are never written.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hone/error.hpp"

namespace hone {

// The numbers by which tensors are bound.
namespace uid {
inline constexpr int64_t a = 1, b = 2, c = 3, d = 4, bias = 5, pre_act = 6, reduced = 7, scale = 8;
// Attention has its queries in A, its keys in B and its result in D, and these two more.
inline constexpr int64_t value = 9, mask = 10;
// A product whose weights are quantised in groups has a scale for each group, and perhaps an offset.
inline constexpr int64_t group_scale = 11, group_offset = 12;
}  // namespace uid

enum class Direction { fprop, dgrad, wgrad };
// The axes of a convolution's tensors in memory, the outermost first:
//
//                        x and y            w
//   nhwc                 N, axes, C         K, axes, C/groups
//   nchw                 N, C, axes         K, C/groups, axes
//   nc32hw32, nc64hw64   N, C/V, axes, V    C/groups/V, axes, K, V
//
// V is 32 or 64, and must divide c/groups and k. The CPU's kernels work on nhwc, and convert other layouts through the
// workspace, which counts in the plan's time. A GPU's kernels read and write nhwc and nchw where they lie.
enum class Layout { nhwc, nchw, nc32hw32, nc64hw64 };
enum class Order { row, col };
// Each keeps NaN, gives its limit at both infinities, and takes only real types. Parameters follow in this order:
//
//   Activation         Value at x                                                  Defaults
//   clip:a:b           x clamped to [a, b], where a <= b and each may be infinite  -1, 1
//   leaky_relu:a       a * x below 0, and otherwise x                              0.01
//   hard_sigmoid:a:b   a * x + b clamped to [0, 1], where a > 0                    1/6, 0.5
//   hard_swish         x * hard_sigmoid(x), with those defaults
//   gelu               x * (1 + erf(x / sqrt(2))) / 2
//   gelu_tanh          x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2
//
// Nothing is rounded to D's type between the activations of a chain.
enum class Activation {
  none,
  relu,
  relu6,
  silu,
  gelu,
  sigmoid,
  tanh,
  hard_sigmoid,
  hard_swish,
  leaky_relu,
  clip,
  gelu_tanh
};
// tf32 is stored as f32. Four-bit elements lie two to a byte, the earlier in the low half. Complex products take no
// conjugate. Quaternions are stored as x, y, z, w, and multiply as A * B. s32 is a problem's type only for D and for
// sums, and only graphs have s64 and boolean.
enum class DataType {
  f64,
  f32,
  tf32,
  f16,
  bf16,
  s8,
  u8,
  s4,
  u4,
  s32,
  cf64,
  cf32,
  ctf32,
  cf16,
  cbf16,
  qf32,
  s64,
  boolean
};

// One number for each spatial axis, outermost first, or one number for all of them.
using Extents = std::vector<int64_t>;

struct FurtherAct {
  Activation act = Activation::none;
  std::vector<double> parameters = {};  // Empty for the defaults.
};

struct Epilogue {
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  bool bias = false;
  bool scale = false;
  Activation act = Activation::none;
  bool pre_act = false;
  bool reduce = false;
  std::vector<double> act_parameters = {};    // As {-2, 2} for act=clip:-2:2. Empty for the defaults.
  std::vector<FurtherAct> further_acts = {};  // Up to three, applied in order after `act`, as in act=relu,tanh.
};

// Integer operands count less their zero points, and padding adds nothing to their sums. For an integer D, C counts
// less zero_d, and D = round(act(Z) * out_scale) + zero_d. That saturates, and NaN becomes 0.
//
// zero_inner serves a quantised residual. Then Z = alpha * R + beta * (C - zero_c), where R is scale * op(A, B) + bias,
// rounded and saturated as a D with the zero point zero_inner would be. It needs integer operands, a D of 8 bits and a
// beta, and only the CPU runs it.
struct Types {
  DataType a = DataType::f32;
  std::optional<DataType> b = {};    // The type of A if absent.
  std::optional<DataType> out = {};  // The type of A if absent, but f32 for tf32, cf32 for ctf32, and s32 for integers.
  std::optional<DataType> acc = {};  // f32, f64 or s32, as the operands need. f16 may be given in place of f32.
  int64_t zero_a = 0;
  int64_t zero_b = 0;
  int64_t zero_d = 0;
  double out_scale = 1;
  std::optional<int64_t> zero_inner = {};  // If set, the sums are quantised once before C is added.
  int64_t zero_c = 0;
};

// Leading dimensions count elements. A convolution has them only for its nhwc images, from one pixel to the next.
// `align` is a power of two up to 256 bytes, and executing checks every tensor against it.
struct Storage {
  std::optional<int64_t> lda = {};
  std::optional<int64_t> ldb = {};
  std::optional<int64_t> ldd = {};
  std::optional<int64_t> align = {};
};

// A, B and D are x, w and y for fprop; dy, w and dx for dgrad; and dy, x and dw for wgrad. `groups` divides c and k.
// The batch may be 0, and a wgrad's sums are then zero. Each axis must have at least one output, of which it has
//
//   floor((in + pad + pad_end - dilation * (filter - 1) - 1) / stride) + 1
struct Conv {
  Direction dir = Direction::fprop;
  int64_t n = 1;
  int64_t c = 0;
  int64_t k = 0;
  Extents in = {};
  Extents filter = {1};
  Extents stride = {1};
  Extents dilation = {1};
  Extents pad = {0};
  Extents pad_end = {};  // `pad` if empty.
  int64_t groups = 1;
  bool flip = false;
  Layout layout = Layout::nhwc;
  Epilogue epilogue = {};
  Types types = {};
  Storage storage = {};
  bool const_b = false;
};

// A is m x k, B is k x n, and D is m x n. `batch` and `m` may be 0. A stride counts the elements from one matrix to the
// next, and the stride 0 shares one A or B.
//
// With `group`, A is f32, f16 or bf16, and B has 4 or 8 bits. A batch then shares its B, D is row-major, and there is
// no `reduce`. Only the CPU runs such a product.
struct Gemm {
  int64_t batch = 1;
  int64_t m = -1;  // Needed; 0 is a valid, empty product.
  int64_t n = 0;
  int64_t k = 0;
  Order a = Order::row;
  Order b = Order::row;
  Order d = Order::row;
  std::optional<int64_t> stride_a = {};
  std::optional<int64_t> stride_b = {};
  std::optional<int64_t> stride_d = {};
  Epilogue epilogue = {};
  Types types = {};
  Storage storage = {};
  bool const_b = false;
  int64_t group = 0;    // If set, each run of this many integers down a column of B has a scale.
  bool offset = false;  // Whether it has an offset too.
};

// A valid problem. Every constructor throws Status::invalid, naming the key at fault, for one that is not.
// In text, an unknown or repeated key is an error. Within double quotes, a backslash escapes a quote or a backslash.
// The text may have ranges, as in "gemm m=1..512 n=768 k=768"; bytes(), conv() and gemm() then give the upper ends.
class HONE_EXPORT Problem {
 public:
  Problem(const Conv& conv);
  Problem(const Gemm& gemm);
  Problem(std::string_view text);
  Problem(const char* text) : Problem(std::string_view(text != nullptr ? text : "")) {}
  Problem(const std::string& text) : Problem(std::string_view(text)) {}

  // The canonical text: equal problems have equal texts.
  const std::string& text() const { return text_; }
  // The bytes from a tensor's first element to its last; 0 for one that the problem does not use.
  size_t bytes(int64_t uid) const;

  // Its fields, if it is of that kind. The types are all set, and each of a convolution's extents has the full rank.
  std::optional<Conv> conv() const;
  std::optional<Gemm> gemm() const;

  bool operator==(const Problem&) const = default;

 private:
  std::string text_;
};

}  // namespace hone
