#include "backends/cpu/engines/dense/whole_product_pass.h"

#include "backends/cpu/engines/late_epilogue.h"

namespace hone::impl::cpu {
namespace {

class WholeProductPass final : public Pass {
 public:
  WholeProductPass(const Setting& s, const ProductStep& single, int64_t tasks, int64_t threads)
      : step_(single.fastest()),
        batch_(s.problem.gemm.batch),
        tasks_(tasks),
        late_epilogue_(s, single.n, single.n),
        several_(whole_product_code(s.machine, step_, Epilogue(s.problem, Type::f32))),
        single_(whole_product_code(s.machine, single, Epilogue(s.problem, Type::f32))) {
    needs_ = {.threads = threads, .shared = late_epilogue_.shared_bytes()};
  }

  bool has_code() const {
    return several_.entry<WholeProductKernel>() != nullptr && single_.entry<WholeProductKernel>() != nullptr;
  }

  void run(const Operands& operands, const Resources& resources) const override {
    const Output output = late_epilogue_.widen(operands.output, resources.shared);
    const auto multiply = [&](const GeneratedCode& code, int64_t first, int64_t steps) {
      if (steps == 0) return;
      code.entry<WholeProductKernel>()(operands.a + first * step_.a.product * kFloat,
                                       operands.b + first * step_.b.product * kFloat, steps, &output,
                                       first * step_.m * step_.n);
    };
    resources.team.for_each(tasks_, [&](int64_t task, int64_t /*worker*/) {
      // The last few products go singly, so that nothing overruns the task.
      const Range own = share_of(batch_, tasks_, task);
      const int64_t steps = std::max<int64_t>(0, own.size() - step_.margin()) / step_.products;
      multiply(several_, own.begin, steps);
      multiply(single_, own.begin + steps * step_.products, own.size() - steps * step_.products);
    });
  }

 private:
  const ProductStep step_;
  const int64_t batch_, tasks_;
  const LateEpilogue late_epilogue_;  // It only repeats the bias and the scale, for more rows than any step has.
  const GeneratedCode several_, single_;
};

}  // namespace

std::unique_ptr<Pass> make_whole_product_pass(const Setting& setting, const ProductStep& single, int64_t tasks,
                                              int64_t threads) {
  auto pass = std::make_unique<WholeProductPass>(setting, single, tasks, threads);
  if (!pass->has_code()) return nullptr;
  return pass;
}

}  // namespace hone::impl::cpu
