// problem.hpp. A typed problem is written out as text and parsed, so that both forms obey the same rules.
#include "api/guard.h"
#include "base/fail.h"
#include "hone/problem.hpp"
#include "ops/tensors.h"
#include "ops/text.h"

namespace hone {
namespace {

// A value outside its enumeration is shown as a number, which the parser then refuses.
template <class Enum>
std::string word(std::string_view key, Enum value, impl::Names names) {
  const auto index = static_cast<size_t>(value);
  return fmt::format(" {}={}", key, index < names.size() ? std::string(names[index]) : std::to_string(index));
}

std::string word(std::string_view key, const Extents& sizes) {
  return sizes.empty() ? "" : fmt::format(" {}={}", key, fmt::join(sizes, "x"));
}

std::string word(std::string_view key, std::optional<int64_t> value) {
  return value ? fmt::format(" {}={}", key, *value) : "";
}

std::string function_text(Activation act, const std::vector<double>& parameters) {
  std::string text = word("", act, impl::pointwise_names()).substr(2);
  for (const double parameter : parameters) text += fmt::format(":{}", parameter);
  return text;
}

std::string shared_words(const Epilogue& e, const Types& t, const Storage& s, bool const_b) {
  std::string text = word("dtype", t.a, impl::type_names());
  if (t.b) text += ':' + word("", *t.b, impl::type_names()).substr(2);
  if (t.out) text += word("out", *t.out, impl::type_names());
  if (t.acc) text += word("acc", *t.acc, impl::type_names());
  text += fmt::format(" zero_a={} zero_b={} zero_d={} out_scale={}", t.zero_a, t.zero_b, t.zero_d, t.out_scale);
  text += word("zero_inner", t.zero_inner) + fmt::format(" zero_c={}", t.zero_c);
  text += fmt::format(" alpha={} beta={} bias={:d} scale={:d} pre_act={:d} reduce={:d}", impl::scalar_text(e.alpha),
                      impl::scalar_text(e.beta), e.bias, e.scale, e.pre_act, e.reduce);
  text += " act=" + function_text(e.act, e.act_parameters);
  for (const FurtherAct& each : e.further_acts) text += ',' + function_text(each.act, each.parameters);
  return text + word("lda", s.lda) + word("ldb", s.ldb) + word("ldd", s.ldd) + word("align", s.align) +
         (const_b ? " const=b" : "");
}

std::string text_of(const Conv& c) {
  return fmt::format("conv n={} c={} k={} groups={} flip={:d}", c.n, c.c, c.k, c.groups, c.flip) +
         word("dir", c.dir, impl::kDirectionNames) + word("in", c.in) + word("filter", c.filter) +
         word("stride", c.stride) + word("dilation", c.dilation) + word("pad", c.pad) + word("pad_end", c.pad_end) +
         word("layout", c.layout, impl::kLayoutNames) + shared_words(c.epilogue, c.types, c.storage, c.const_b);
}

std::string text_of(const Gemm& g) {
  return fmt::format("gemm batch={} m={} n={} k={}", g.batch, g.m, g.n, g.k) + word("a", g.a, impl::kOrderNames) +
         word("b", g.b, impl::kOrderNames) + word("d", g.d, impl::kOrderNames) + word("stride_a", g.stride_a) +
         word("stride_b", g.stride_b) + word("stride_d", g.stride_d) +
         (g.group != 0 ? fmt::format(" group={}", g.group) : "") + (g.offset ? " offset=1" : "") +
         shared_words(g.epilogue, g.types, g.storage, g.const_b);
}

impl::Problem parsed(const std::string& text) {
  return impl::guarded([&] { return impl::parse_problem(text); });
}

std::optional<int64_t> unless(int64_t unset, int64_t value) {
  return value == unset ? std::nullopt : std::optional(value);
}

template <class Typed>
Typed with_shared_fields(Typed typed, const impl::Problem& p) {
  static_assert(int(DataType::qf32) == int(impl::Type::qf32));
  const auto type = [](impl::Type each) { return static_cast<DataType>(each); };
  typed.epilogue = {p.alpha, p.beta, p.bias, p.scale, p.act.first().function(), p.pre_act, p.reduce};
  const auto parameters = [](const impl::Pointwise& function) {
    return std::vector(function.parameters().begin(), function.parameters().end());
  };
  typed.epilogue.act_parameters = parameters(p.act.first());
  const std::span functions = p.act.functions();
  for (size_t i = 1; i < functions.size(); ++i)
    typed.epilogue.further_acts.push_back({functions[i].function(), parameters(functions[i])});
  typed.types = {type(p.type_a), type(p.type_b), type(p.type_d), type(p.acc),  p.zero_a,
                 p.zero_b,       p.zero_d,       p.out_scale,    p.zero_inner, p.zero_c};
  typed.storage = {unless(impl::kDense, p.lda), unless(impl::kDense, p.ldb), unless(impl::kDense, p.ldd),
                   unless(0, p.align)};
  typed.const_b = p.const_b;
  return typed;
}

}  // namespace

std::optional<Conv> Problem::conv() const {
  const impl::Problem p = parsed(text_);
  if (!p.is_conv()) return std::nullopt;
  const impl::ConvShape& c = p.conv;
  const auto axes = [&](const impl::Spatial& sizes) { return Extents(sizes.end() - c.rank, sizes.end()); };
  return with_shared_fields(Conv{c.dir, c.n, c.c, c.k, axes(c.in), axes(c.filter), axes(c.stride), axes(c.dilation),
                                 axes(c.pad), axes(c.pad_end), c.groups, c.flip, c.layout},
                            p);
}

std::optional<Gemm> Problem::gemm() const {
  const impl::Problem p = parsed(text_);
  if (!p.is_gemm()) return std::nullopt;
  const impl::GemmShape& g = p.gemm;
  Gemm gemm{g.batch,
            g.m,
            g.n,
            g.k,
            g.a,
            g.b,
            g.d,
            unless(impl::kDense, g.stride_a),
            unless(impl::kDense, g.stride_b),
            unless(impl::kDense, g.stride_d)};
  gemm.group = g.group, gemm.offset = g.offset;
  return with_shared_fields(gemm, p);
}

Problem::Problem(const Conv& conv) : Problem(impl::guarded([&] { return text_of(conv); })) {}

Problem::Problem(const Gemm& gemm) : Problem(impl::guarded([&] { return text_of(gemm); })) {}

Problem::Problem(std::string_view text)
    : text_(impl::guarded([&] { return impl::canonical_text(impl::parse_problem(text)); })) {}

size_t Problem::bytes(int64_t uid) const {
  const impl::Problem problem = parsed(text_);
  return impl::uses(problem, uid) ? impl::tensor_of(problem, uid).bytes() : 0;
}

}  // namespace hone
