// The numbers that steer the model's search. tools/fit/search.cc fits them to recorded spaces.
//
// `bench/search FOLDER --only left-out` runs that fit and prints these constants. They come from three recordings in
// the Auto-Tuning Association's benchmark hub: a convolution on two GPUs, and CLBlast's GEMM. The form of the model and
// the ranges of the fit were chosen with all three in view, so the scores of their variants may be the better guide to
// a new kernel.
#pragma once

namespace hone::impl {

struct ModelConstants {
  // These three are rounded to whole numbers.
  float samples_before_model = 4.9F;
  float draws_for_a_sample = 10;
  float local_step_every = 9.2F;
  float detour_share = 0.21F;  // Of the choices, while the fastest stays the same.
  // The prior weight of each kind of trait, if there were one knob.
  float switch_weight = 1.2F, identity_weight = 0.4F, order_weight = 1.1F;
  float power_of_two_weight = 0.36F, evenness_weight = 0.94F;
  // The rest are in standard deviations of the normal scores that the model predicts.
  float margin = 0.15F;  // An improvement counts only beyond it, which keeps the search from lingering on a plateau.
  float power_of_two_leaning = 0.58F, block_leaning = 0.3F;
};

}  // namespace hone::impl
