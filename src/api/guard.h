// Turns the standard exceptions into hone::Error, as they leave the library.
#pragma once

#include <new>

#include "hone/error.hpp"

namespace hone::impl {

// It is made in advance, and copying it takes no memory.
inline const Error kOutOfMemory(Status::out_of_memory, "out of memory");

template <class Action>
decltype(auto) guarded(const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(kOutOfMemory);
  } catch (const std::exception& error) {
    try {
      throw Error(Status::internal_error, error.what());
    } catch (const std::bad_alloc&) {
      throw Error(kOutOfMemory);
    }
  }
}

}  // namespace hone::impl
