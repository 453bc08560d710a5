// A value that is made when it is first needed.
#pragma once

#include <mutex>

namespace hone::impl {

// Each lambda has one value for the whole process. This stands in for a static variable in a function, on which a
// forked child waits for ever if another thread was initialising it: std::call_once starts again. The value is never
// destroyed, so it still serves a program's static objects when they are.
template <class Make>
const auto& made_once(const Make& make) {
  static std::once_flag made;
  static const decltype(make())* value = nullptr;
  std::call_once(made, [&] { value = new auto(make()); });
  return *value;
}

}  // namespace hone::impl
