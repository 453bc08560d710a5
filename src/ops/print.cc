// A Problem to its text.
#include <utility>

#include "base/fail.h"
#include "ops/key_writer.h"
#include "ops/operation.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

std::string text_of(const Problem& p, bool class_scalars) {
  const auto scalar = [&](std::complex<double> value) {
    return class_scalars && value != 0.0 && value != 1.0 ? "other" : scalar_text(value);
  };
  KeyWriter line(definition_of(p).keyword(), class_scalars);
  definition_of(p).write_keys(line, p);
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
  if (p.zero_inner) line.add("zero_inner", scalar(double(*p.zero_inner)));
  line.add_unless("zero_c", scalar(double(p.zero_c)), "0");
  line.add_unless("out_scale", scalar(p.out_scale), "1");
  line.add_unless("alpha", scalar(p.alpha), "1");
  line.add_unless("beta", scalar(p.beta), "0");
  line.add_flag("bias", p.bias);
  line.add_flag("scale", p.scale);
  line.add_unless("act", class_scalars ? p.act.classed_text() : p.act.text(), "none");
  line.add_flag("pre_act", p.pre_act);
  line.add_flag("reduce", p.reduce);
  if (p.const_b) line.add("const", "b");
  return line.take();
}

}  // namespace

std::string canonical_text(const Problem& problem) { return text_of(problem, false); }

std::string key_text(const Problem& problem) { return text_of(problem, true); }

std::string labelled_text(const Problem& problem) {
  KeyWriter line(canonical_text(problem));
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
