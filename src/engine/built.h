// A kernel, with what is known of its origin.
#pragma once

#include <memory>
#include <string>

#include "engine/engine.h"

namespace hone::impl {

struct Built {
  std::shared_ptr<const Kernel> kernel;
  const EngineInfo* engine = nullptr;
  Notes notes = 0;
  std::string full_tag = {};
};

}  // namespace hone::impl
