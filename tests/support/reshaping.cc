#include "support/reshaping.h"

#include <gtest/gtest.h>

#include "ops/text.h"
#include "verify/reshaped_kernel.h"
#include "verify/verifier.h"

namespace hone::impl {
namespace {

std::string both_of(const Plan& ranged, const Plan& plan) {
  return canonical_text(ranged.problem()) + ": " + ranged.description() + '\n' + canonical_text(plan.problem()) + ": " +
         plan.description();
}

}  // namespace

Plan plan_for(const std::shared_ptr<Context>& context, const std::string& problem, const std::string& options,
              const Plan* like) {
  return make_plan(context, parse_problem(problem), plan_options(context->options, options), {}, like).plan;
}

Plan expect_reshaped(const Plan& ranged, const RuntimeSizes& sizes) {
  Plan plan = ranged.reshape(sizes);
  EXPECT_LE(plan.workspace_size(), ranged.workspace_size()) << both_of(ranged, plan);
  // A kernel with nothing to sum has no knobs, and reads no constant.
  if (plan.problem().const_b && plan.problem().flops() > 0 && plan.full_tag().find(':') != std::string::npos) {
    EXPECT_EQ(plan.kernel().constant_format(), ranged.kernel().constant_format()) << both_of(ranged, plan);
    EXPECT_EQ(plan.kernel().constant_size(uid::b), ranged.kernel().constant_size(uid::b)) << both_of(ranged, plan);
  }
  return plan;
}

void expect_right_at(const Device& device, const Plan& ranged, const RuntimeSizes& sizes) {
  const Plan plan = expect_reshaped(ranged, sizes);
  Verifier verifier(device, plan.problem(), nullptr);
  const bool has_b = tensor_of(plan.problem(), uid::b).elements() > 0;  // An empty batch has no B to pack.
  const ReshapedKernel kernel(has_b ? ranged.kernel() : plan.kernel(), plan.kernel());
  const EngineInfo engine{
      .name = "", .summary = "", .version = "", .exact = (plan.measurement().notes & kWinograd) == 0};
  EXPECT_EQ(verifier.check(kernel, engine, plan.measurement().notes).fault, "") << both_of(ranged, plan);
}

}  // namespace hone::impl
