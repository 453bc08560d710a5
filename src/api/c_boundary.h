// What the files of the C interface share. Exceptions become status codes here, and nowhere else.
#pragma once

#include <string_view>

#include "api/guard.h"
#include "base/fail.h"
#include "hone/hone.h"
#include "hone/hone.hpp"

struct hone_context {
  hone::Context handle;
};

struct hone_plan {
  hone::Plan handle;
};

namespace hone::impl {

// Keeps a copy for hone_last_error().
void remember_error(const char* message) noexcept;

template <class Action>
hone_status status_of(const Action& action) noexcept {
  try {
    guarded(action);
    return HONE_OK;
  } catch (const Error& error) {
    remember_error(error.what());
    static_assert(int(Status::internal_error) == HONE_INTERNAL_ERROR);
    return static_cast<hone_status>(error.code());
  } catch (...) {
    remember_error("a callback threw an exception");
    return HONE_INTERNAL_ERROR;
  }
}

template <class T>
T* needed(T* pointer, std::string_view what) {
  if (pointer == nullptr) invalid("the argument '{}' is null", what);
  return pointer;
}

inline std::string_view or_none(const char* text) { return text != nullptr ? text : ""; }

}  // namespace hone::impl
