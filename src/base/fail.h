// Throwing hone::Error with a formatted message.
#pragma once

#include <fmt/format.h>

#include <string>
#include <string_view>
#include <utility>

#include "hone/error.hpp"

namespace hone::impl {

template <class... Args>
[[noreturn]] void fail(Status code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

template <class... Args>
[[noreturn]] void invalid(fmt::format_string<Args...> format, Args&&... args) {
  fail(Status::invalid, format, std::forward<Args>(args)...);
}

// Runs `action`, and puts `place` (a file and line, say) before the message of any error. It may be empty.
template <class Action>
auto at_place(std::string_view place, Action&& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (place.empty()) throw;
    fail(error.code(), "{}: {}", place, error.what());
  }
}

}  // namespace hone::impl
