// The device's peak rate of f32 multiply-adds, and each layer's share of it.
//
// A loop of multiply-adds measures the peak, but on a busy machine it measures too little. A layer that does the
// textbook's multiply-adds in f32 is a measurement of the same thing, so the peak is the highest rate that either has
// reached. Any other layer can pass that peak without the machine running faster, and so has no share of it.
//
// Rates count the multiply-adds of the textbook method. A whole pass has a share only if all its layers have one.
#pragma once

#include <string_view>

#include "tools/cli/commands.h"

namespace hone::impl::cli {

// What lets this plan pass the f32 peak, such as "Winograd saves multiplies". Empty if nothing does.
std::string_view reason_for_no_share(const Plan& plan);

class Peak {
 public:
  // Runs the loop, unless the command is interrupted. The best of all calls stands.
  void measure(const Device& device);
  // Each rate must be noted before any share is asked for. A time of 0 was not measured.
  void note(double flops, double seconds);
  void note(const Plan& plan, double seconds);

  // In FLOP/s; 0 if the loop never ran.
  double rate() const;
  bool is_a_layers() const { return of_loop_ > 0 && of_layers_ > of_loop_; }
  // From 0 to 1, or null.
  Json share(double flops, double seconds) const;
  Json share(const Plan& plan, double seconds) const;

  // Adds `peak_flops` and `peak_source`.
  void describe(Json& object) const;

 private:
  double of_loop_ = 0, of_layers_ = 0;
};

}  // namespace hone::impl::cli
