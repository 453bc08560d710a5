// What a Family may add if some of its candidates round worse than the textbook sum.
#pragma once

#include "engine/knobs.h"

namespace hone::impl {

class ErrorModel {
 public:
  virtual ~ErrorModel() = default;

  // The candidate's rounding errors over those of the textbook sum, for random inputs and the worst weights.
  virtual double error_growth(const Config& config) const = 0;
};

}  // namespace hone::impl
