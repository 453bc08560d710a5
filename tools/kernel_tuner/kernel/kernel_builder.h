// Builds, checks and times the configurations of a user's kernel. Their tags are those of its space.
#pragma once

#include <memory>

#include "plan/options.h"
#include "tools/kernel_tuner/kernel/specification.h"
#include "tune/measure/builder.h"

namespace hone::impl {

// It fills the arguments, and builds and runs the reference; it fails if that does not work.
// The `version` of a candidate's result lists the files that its build has read, as Dependencies does.
std::unique_ptr<Builder> kernel_builder(Specification specification, const Options& options);

}  // namespace hone::impl
