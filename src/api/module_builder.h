// A user's builder function, as the measurer's Builder. Its tags are encoded configurations.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "hone/measure.hpp"
#include "tune/worker/worker.h"

namespace hone::impl {

// A worker's job, whose one argument is the path of a module.
inline constexpr std::string_view kModuleJob = "module";
std::unique_ptr<Builder> load_module(const std::string& path);

// A module goes to a worker, unless `isolate` is false.
std::unique_ptr<Builder> module_builder(const hone::Builder& builder, bool isolate, TimeLimits limits, int threads);

}  // namespace hone::impl
