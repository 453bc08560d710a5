// Lets nothing but hone::Error out of the library.
#pragma once

#include <new>

#include "hone/error.hpp"

namespace hone::impl {

template <class Action>
decltype(auto) guarded(const Action& action) {
  try {
    return action();
  } catch (const Error&) {
    throw;
  } catch (const std::bad_alloc&) {
    throw Error(Status::out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    throw Error(Status::internal_error, error.what());
  }
}

}  // namespace hone::impl
