// The rules that tie a convolution's keys to each other.
#include <algorithm>

#include "base/fail.h"
#include "ops/conv/conv.h"
#include "ops/strides.h"
#include "ops/text.h"

namespace hone::impl {
namespace {

void check_conv(const Problem& p) {
  const ConvShape& s = p.conv;
  if (s.c % s.groups != 0 || s.k % s.groups != 0) {
    invalid("groups={}: expected a divisor of both c={} and k={}", s.groups, s.c, s.k);
  }
  for (int i = 0; i < kAxes; ++i) require_countable("the dilated filter", {s.filter[i], s.dilation[i]});
  for (int i = 0; i < kAxes; ++i) {
    if (s.out()[i] < 1) {
      invalid("filter={}: the output is empty, as the filter spans {} and the padded input only {}",
              extents_text(s.filter, s.rank), s.reach(i), s.in[i] + s.pad[i] + s.pad_end[i]);
    }
  }
  const Spatial out = s.out();
  const int64_t pitch = std::max({p.lda, p.ldb, p.ldd});
  require_countable("the input", {s.n, s.in[0], s.in[1], s.in[2], std::max(s.c, pitch)});
  require_countable("the output", {s.n, out[0], out[1], out[2], std::max(s.k, pitch)});
  require_countable("the filter", {s.k, s.filter[0], s.filter[1], s.filter[2], s.c / s.groups});
  const int64_t lanes = interleave(s.layout);
  if (s.c / s.groups % lanes != 0 || s.k % lanes != 0) {
    invalid("layout=nc{0}hw{0}: expected c/groups ({1}) and k ({2}) to be multiples of {0}", lanes, s.c / s.groups,
            s.k);
  }
  if (p.is_wgrad() && (p.bias || p.scale || p.reduce)) {
    invalid("{}=1 has no meaning with dir=wgrad", p.bias ? "bias" : p.scale ? "scale" : "reduce");
  }
}

}  // namespace

void ConvDefinition::validate(Problem& problem) const {
  check_conv(problem);
  const int64_t filter = problem.is_wgrad() ? uid::d : uid::b;
  for (const LeadingDimension& ld : kLeadingDimensions) {
    if (problem.*ld.value != kDense && (ld.uid == filter || problem.conv.layout != Layout::nhwc))
      invalid("{}={}: only an nhwc activation has one", ld.key, problem.*ld.value);
    validate_leading_dimension(problem, ld);
  }
}

}  // namespace hone::impl
