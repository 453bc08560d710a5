// The candidates of a vendor's library whose own heuristics put them in order.
#pragma once

#include <vector>

#include "engine/engine.h"

namespace hone::impl {

// One of a library's lists of candidates. A guided search tries the first `length` that it admits.
struct RankedList {
  int64_t id;
  size_t length;
};

class RankedFamily : public Family {
 public:
  virtual RankedList list_of(const Config& config) const = 0;
  // In the order in which the library's own users would take them, who ask neither for a check nor for hone's numbers.
  virtual std::vector<Config> users_order() const = 0;
};

}  // namespace hone::impl
