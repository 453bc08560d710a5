// oneDNN as an engine, by way of a module that is loaded only when it is asked for.
//
// Its knob `layout` says whether tensors are reordered to the layouts that oneDNN prefers. oneDNN's clamps turn NaN
// into 0, so with `clamp=hone` the module applies them itself. Post-ops that are not known to keep NaN and their limits
// at infinity have the note loses_nan, and so run only as the rival of `hone bench --against onednn`.
#pragma once

#include <memory>

#include "engine/engine.h"

namespace hone::impl::onednn {

// Throws Status::unsupported, with the reason, if the module cannot be loaded.
std::unique_ptr<Engine> load_engine(int threads);

}  // namespace hone::impl::onednn
