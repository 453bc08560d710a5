// The search for a stage's local work size.
#pragma once

#include <array>
#include <functional>
#include <string_view>
#include <vector>

#include "engine/staged_kernel.h"

namespace hone::impl {

enum class Breadth { none, rapid, normal, exhaustive };
inline constexpr std::array<std::string_view, 4> kBreadthNames{"none", "rapid", "normal", "exhaustive"};

// Those that the stage permits, the driver's choice first. A broader list continues the narrower one.
std::vector<WorkSize> local_size_candidates(const StageShape& stage, Breadth breadth);

// Where a search stands.
struct LocalSizeChoice {
  static constexpr int64_t kAll = INT32_MAX;  // As `tried`, for a size that was imported.

  WorkSize size = kDriversChoice;
  int64_t tried = 0;  // Of the candidates.
};

// Goes on from `start` until the candidates run out or `stop` says so. `time` launches once, and throws if it cannot.
LocalSizeChoice search_local_size(const StageShape& stage, Breadth breadth, LocalSizeChoice start,
                                  const std::function<double(const WorkSize&)>& time,
                                  const std::function<bool()>& stop);

}  // namespace hone::impl
