#include "backends/cpu/microkernels/x86/whole_product_generator.h"

#include <span>

#include "backends/cpu/machine/cache_lines.h"
#include "backends/cpu/microkernels/x86/finish.h"
#include "base/fail.h"

namespace hone::impl::cpu::x86 {
namespace {

class WholeProductGenerator : Assembler {
 public:
  WholeProductGenerator(Isa isa, const ProductStep& step) : Assembler(isa), step_(step) {}

  MachineCode generate(const Epilogue& epilogue) {
    Label each_step;
    mov(channel_, 0);
    L(each_step);
    // The garbage after a run is overwritten by the next. That takes stores in rising order, and no C in D's memory.
    const bool overwrites = step_.overruns && finishes_inline(epilogue) && !epilogue.has_c;
    const int64_t before_last = (step_.vectors_in_a_run() - 1) * lanes(), length = step_.run_length();
    const int64_t columns = overwrites ? before_last + whole_lanes(length - before_last) : length;
    finish_tile(*this, epilogue,
                {int(step_.vectors_in_a_run()), int(columns), output_, d_offset_, channel_, std::nullopt, length},
                summed());
    add(a_, uint32_t(step_.products * step_.a.product * kFloat));
    add(b_, uint32_t(step_.products * step_.b.product * kFloat));
    add(d_offset_, uint32_t(step_.outputs()));
    dec(steps_);
    jnz(each_step);
    return finish();
  }

 private:
  // A factor's elements for one vector and one term. The next vector may need the same.
  struct Picked {
    std::vector<ProductWindow> windows;
    Value value;
  };

  std::vector<Value> summed() {
    std::vector<Value> sums;
    for (int64_t vector = 0; vector < step_.vectors(); ++vector) {
      Value sum(*this);
      clear(sum.reg());
      sums.push_back(std::move(sum));
    }
    for (int64_t term = 0; term < step_.k; ++term) {
      Picked of_a, of_b;
      for (int64_t vector = 0; vector < step_.vectors(); ++vector) {
        pick(of_a, a_, step_.windows(step_.a, vector, term));
        pick(of_b, b_, step_.windows(step_.b, vector, term));
        sums[vector] = multiply_add(of_a.value, of_b.value, std::move(sums[vector]));
      }
    }
    return sums;
  }

  void pick(Picked& picked, const Reg64& base, std::vector<ProductWindow> windows) {
    if (windows == picked.windows) return;
    picked = {std::move(windows), {}};
    picked.value = loaded(base, picked.windows.front());
    for (const ProductWindow& window : std::span(picked.windows).subspan(1))
      picked.value = blended(std::move(picked.value), loaded(base, window), window.lanes);
  }

  Value loaded(const Reg64& base, const ProductWindow& window) {
    const RegExp first = base + window.first * kFloat;
    Value all(*this);
    window.count == 1 ? vbroadcastss(all.reg(), ptr[first]) : load_first(all.reg(), first, int(window.count * kFloat));
    if (!window.permutes) return all;
    return permuted(std::move(all), {*this, constant(std::as_bytes(std::span(window.order).first(lanes())))});
  }

  // The lanes of `q` whose bits are set, and the others of `p`.
  Value blended(Value p, Value q, uint16_t bits) {
    if (is_avx512()) kmovw(k1, constant(std::as_bytes(std::span(&bits, 1))));
    return combined(std::move(p), std::move(q), [&](Assembler& a, auto& to, auto& x, auto& y) {
      a.is_avx512() ? a.vblendmps(to | a.k1, x, y) : a.vblendps(to, x, y, uint8_t(bits));
    });
  }

  const ProductStep& step_;
  const Reg64 a_ = rdi, b_ = rsi, steps_ = rdx, output_ = rcx, d_offset_ = r8, channel_ = r9;
};

}  // namespace

GeneratedCode whole_products(Isa isa, const ProductStep& step, const Epilogue& epilogue) {
  const ProductStep::Factor &a = step.a, &b = step.b;
  return {fmt::format("whole_products,{},{}x{}x{}x{},run={}{},a={}:{}:{},b={}:{}:{},{}", name(isa), step.products,
                      step.m, step.n, step.k, step.run_rows, step.overruns ? ":overruns" : "", a.product, a.row, a.term,
                      b.product, b.column, b.term, epilogue.text()),
          [&] { return WholeProductGenerator(isa, step).generate(epilogue); }};
}

}  // namespace hone::impl::cpu::x86
