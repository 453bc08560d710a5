// What terminals, mail and word processors add to the commands in a script or a log.
#pragma once

#include "tools/formats/lists/reading.h"

namespace hone::impl::lists {

// The first `count` lines as their commands were typed. Every line keeps its number.
Source as_typed(const Source& source, size_t count);

}  // namespace hone::impl::lists
