// Counting: the vector of s64 that holds start, start + 1 and so on. With a count of 1, it makes a size a value.
#pragma once

#include "graph/size.h"

namespace hone::impl {

struct IotaOp {
  Size count = 0;
  Size start = 0;
};

}  // namespace hone::impl
