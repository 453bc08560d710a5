// Between the spaces of space.hpp and those that are searched.
#pragma once

#include <string>
#include <string_view>

#include "hone/space.hpp"
#include "tune/search/space.h"

namespace hone::impl {

std::vector<Dimension> dimensions_of(const hone::Space& given);
std::vector<Condition> conditions_of(const hone::Space& given);
Configuration configuration_at(const Space& space, const Point& point);

// With the types of its values, for a worker and for the store.
std::string encoded(const Configuration& configuration);
Configuration decoded(std::string_view text);

}  // namespace hone::impl
