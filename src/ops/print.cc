// A Problem to its text.
#include <algorithm>

#include "base/fail.h"
#include "ops/ranges.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

class Line {
 public:
  explicit Line(std::string_view operation) : text_(operation) {}

  template <class Value>
  void add(std::string_view key, const Value& value) {
    fmt::format_to(std::back_inserter(text_), " {}={}", key, value);
  }

  template <class Value>
  void add_unless(std::string_view key, const Value& value, const std::type_identity_t<Value>& usual) {
    if (value == usual) return;
    if constexpr (std::is_enum_v<Value>) {
      add(key, name(value));
    } else {
      add(key, value);
    }
  }

  void add_flag(std::string_view key, bool value) { add_unless(key, value ? 1 : 0, 0); }

  // One number where it serves every axis.
  void add_extents(std::string_view key, const Spatial& sizes, const Spatial& usual, int rank) {
    if (sizes == usual) return;
    const bool uniform =
        std::all_of(sizes.end() - rank, sizes.end(), [&](int64_t size) { return size == sizes.back(); });
    add(key, extents_text(sizes, uniform ? 1 : rank));
  }

  std::string take() { return std::move(text_); }

 private:
  std::string text_;
};

void add_conv(Line& line, const Problem& p) {
  const ConvShape& s = p.conv;
  constexpr Spatial kOnes{1, 1, 1};
  line.add_unless("dir", s.dir, Direction::fprop);
  line.add_unless("n", size_text(p.least ? p.least->front() : s.n, s.n), "1");
  line.add("c", s.c);
  line.add("k", s.k);
  line.add("in", axes_text(p, s.rank));
  if (s.filter != kOnes) line.add("filter", extents_text(s.filter, s.rank));
  line.add_extents("stride", s.stride, kOnes, s.rank);
  line.add_extents("dilation", s.dilation, kOnes, s.rank);
  line.add_extents("pad", s.pad, {}, s.rank);
  line.add_extents("pad_end", s.pad_end, s.pad, s.rank);
  line.add_unless("groups", s.groups, 1);
  line.add_flag("flip", s.flip);
  line.add_unless("layout", s.layout, Layout::nhwc);
}

void add_gemm(Line& line, const Problem& p) {
  const GemmShape& s = p.gemm;
  line.add_unless("batch", size_text(p.least ? p.least->front() : s.batch, s.batch), "1");
  line.add("m", axes_text(p, 1));
  line.add("n", s.n);
  line.add("k", s.k);
  line.add_unless("a", s.a, Order::row);
  line.add_unless("b", s.b, Order::row);
  line.add_unless("d", s.d, Order::row);
  line.add_unless("stride_a", s.stride_a, kDense);
  line.add_unless("stride_b", s.stride_b, kDense);
  line.add_unless("stride_d", s.stride_d, kDense);
}

std::string text_of(const Problem& p, bool class_scalars) {
  const auto scalar = [&](std::complex<double> value) {
    return class_scalars && value != 0.0 && value != 1.0 ? "other" : scalar_text(value);
  };
  Line line(kOperationNames[static_cast<size_t>(p.op)]);
  p.is_conv() ? add_conv(line, p) : add_gemm(line, p);
  line.add_unless("lda", p.lda, kDense);
  line.add_unless("ldb", p.ldb, kDense);
  line.add_unless("ldd", p.ldd, kDense);
  line.add_unless("align", p.align, 0);
  if (p.type_a == p.type_b) {
    line.add_unless("dtype", p.type_a, Type::f32);
  } else {
    line.add("dtype", fmt::format("{}:{}", name(p.type_a), name(p.type_b)));
  }
  line.add_unless("out", p.type_d, default_out(p.type_a, p.type_b));
  line.add_unless("acc", p.acc, default_acc(p.type_a, p.type_b));
  for (const auto& [key, zero] : {std::pair{"zero_a", p.zero_a}, {"zero_b", p.zero_b}, {"zero_d", p.zero_d}}) {
    line.add_unless(key, scalar(double(zero)), "0");
  }
  line.add_unless("out_scale", scalar(p.out_scale), "1");
  line.add_unless("alpha", scalar(p.alpha), "1");
  line.add_unless("beta", scalar(p.beta), "0");
  line.add_flag("bias", p.bias);
  line.add_flag("scale", p.scale);
  line.add_unless("act", p.act, Activation::none);
  line.add_flag("pre_act", p.pre_act);
  line.add_flag("reduce", p.reduce);
  if (p.const_b) line.add("const", "b");
  return line.take();
}

}  // namespace

std::string canonical_text(const Problem& problem) { return text_of(problem, false); }

std::string key_text(const Problem& problem) { return text_of(problem, true); }

std::string labelled_text(const Problem& problem) {
  Line line(canonical_text(problem));
  line.add_unless("name", as_word(problem.name), "");
  line.add_unless("count", problem.count, 1);
  return line.take();
}

std::string extents_text(const Spatial& sizes, int rank) {
  return fmt::format("{}", fmt::join(sizes.end() - rank, sizes.end(), "x"));
}

std::string scalar_text(std::complex<double> value) {
  const double real = value.real() + 0.0;  // Adding zero turns -0 into 0.
  return value.imag() == 0 ? fmt::format("{}", real) : fmt::format("{}{:+}i", real, value.imag());
}

}  // namespace hone::impl
