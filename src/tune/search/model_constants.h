// The numbers that steer the model's search. tools/fit/search.cc fits them to recorded spaces.
#pragma once

namespace hone::impl {

struct ModelConstants {
  // These three are rounded to whole numbers.
  float samples_before_model = 6.3F;
  float draws_for_a_sample = 6.8F;
  float local_step_every = 7.3F;
  float detour_share = 0.21F;  // Of the choices, while the fastest stays the same.
  // The prior weight of each kind of trait, if there were one knob.
  float switch_weight = 0.61F, identity_weight = 0.36F, order_weight = 0.57F;
  float power_of_two_weight = 0.51F, evenness_weight = 0.47F;
  // The rest are in standard deviations of the normal scores that the model predicts.
  float margin = 0.16F;  // An improvement counts only beyond it, which keeps the search from lingering on a plateau.
  float power_of_two_leaning = 0.55F, block_leaning = 0.33F;
};

}  // namespace hone::impl
