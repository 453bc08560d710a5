#include "tools/cli/report/peak.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/integers.h"
#include "engine/knobs.h"

namespace hone::impl::cli {
namespace {

// Of the textbook's multiply-adds, the share that meets the input and not its padding.
double share_inside(const ConvShape& conv) {
  const Spatial out = conv.out();
  double share = 1;
  for (int axis = 0; axis < kAxes; ++axis) {
    // The number of outputs whose first tap lies before this place in the input.
    const auto outputs_before = [&](int64_t place) {
      return std::min(out[axis], ceil_div(std::max<int64_t>(place + conv.pad[axis], 0), conv.stride[axis]));
    };
    double inside = 0;
    for (int64_t tap = 0; tap < conv.filter[axis]; ++tap) {
      const int64_t offset = tap * conv.dilation[axis];
      inside += double(outputs_before(conv.in[axis] - offset) - outputs_before(-offset));
    }
    share *= inside / std::max(1.0, double(out[axis]) * double(conv.filter[axis]));
  }
  return share;
}

}  // namespace

std::string_view reason_for_no_share(const Plan& plan) {
  // A 3x3 filter on 7x7 pixels has 0.82 inside. Where a kernel skips the rest, the peak may come out that much too
  // high.
  constexpr double kLeastInside = 0.75;
  const Problem& problem = plan.problem();
  const Measurement& chosen = plan.measurement();
  const auto is_narrow = [](Type type) { return is_integer(type) || info(type).part_bits < 32; };
  if (problem.flops() == 0 || problem.alpha == 0.0) return "it needs no multiply-adds";
  if (is_narrow(problem.type_a) || is_narrow(problem.type_b)) return "its types are narrower than f32";
  if ((chosen.notes & kWinograd) != 0) return "Winograd saves multiplies";
  if ((chosen.notes & kTensorCore) != 0) return "it runs on tensor cores";
  if (engine_of(chosen.tag) == "paired") return "it moves multiplies to the adders";
  if (problem.is_conv() && share_inside(problem.conv) < kLeastInside)
    return "a kernel may skip its many taps on padding";
  return "";
}

void Peak::measure(const Device& device) {
  if (!interrupted()) of_loop_ = std::max(of_loop_, device.measure_peak());
}

void Peak::note(double flops, double seconds) {
  if (seconds > 0) of_layers_ = std::max(of_layers_, flops / seconds);
}

void Peak::note(const Plan& plan, double seconds) {
  if (reason_for_no_share(plan).empty()) note(plan.problem().flops(), seconds);
}

double Peak::rate() const { return of_loop_ > 0 ? std::max(of_loop_, of_layers_) : 0; }

Json Peak::share(double flops, double seconds) const {
  return rate() > 0 && seconds > 0 ? Json(flops / seconds / rate()) : Json();
}

Json Peak::share(const Plan& plan, double seconds) const {
  return reason_for_no_share(plan).empty() ? share(plan.problem().flops(), seconds) : Json();
}

void Peak::describe(Json& object) const {
  object["peak_flops"] = rate() > 0 ? Json(rate()) : Json();
  object["peak_source"] = rate() > 0 ? Json(is_a_layers() ? "layer" : "loop") : Json();
}

}  // namespace hone::impl::cli
