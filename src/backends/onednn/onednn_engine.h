// oneDNN as an engine, by way of a module that is loaded only when it is asked for.
#pragma once

#include <memory>

#include "engine/engine.h"

namespace hone::impl::onednn {

// Throws Status::unsupported, with the reason, if the module cannot be loaded.
std::unique_ptr<Engine> load_engine(int threads);

}  // namespace hone::impl::onednn
