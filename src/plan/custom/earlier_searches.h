// What the store notes of whole searches, beside the results of their candidates.
#pragma once

#include <vector>

#include "plan/custom/stored_measurer.h"
#include "tune/search/space.h"

namespace hone::impl {

// Lets later tunings of the same family find this one's results.
void note_as_relative(const Tuning& tuning);
// The results of up to three searches of the same family on other devices or at other sizes, the nearest size first.
std::vector<std::vector<Measurement>> results_of_relatives(const Tuning& tuning);

// A search is concluded once it has used up this space, or has reached these same limits.
void note_as_concluded(const Space& space, const Tuning& tuning);
bool was_concluded(const Space& space, const Tuning& tuning);

}  // namespace hone::impl
