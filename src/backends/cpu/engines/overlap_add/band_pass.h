// A data gradient band by band, as bands.h describes.
#pragma once

#include <memory>

#include "backends/cpu/engines/algorithm.h"

namespace hone::impl::cpu {

std::unique_ptr<Pass> make_band_pass(const Setting& setting, const Correlation& lines, const Config& config);

}  // namespace hone::impl::cpu
