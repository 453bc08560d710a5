// ONNX Runtime's C API, which it hands to the provider when it loads it, and the errors that cross it.
#pragma once

#include <onnxruntime_c_api.h>

#include <exception>
#include <memory>
#include <vector>

namespace hone::impl::provider {

// The oldest version that can load a provider. The provider asks for no later one, so one binary serves them all.
constexpr uint32_t kApiVersion = 23;

// Returns an error if the host is too old.
OrtStatus* meet_host(const OrtApiBase& base) noexcept;
const OrtApi& host();
// The x of its version 1.x.
int64_t host_version();

// Releases the status, and throws it as an Error.
void check(OrtStatus* status);
OrtStatus* status_of(const std::exception& error) noexcept;

// No exception may pass into the host.
template <class Action>
OrtStatus* as_status(const Action& action) noexcept {
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    return status_of(error);
  }
}

// The result of a function that gives it through its last argument.
template <class Object, class Result>
Result ask(OrtStatus* (*function)(const Object*, Result*), const Object* object) {
  Result result{};
  check(function(object, &result));
  return result;
}

// A list that one function counts and another fills.
template <class Object, class Item>
std::vector<Item> ask_list(OrtStatus* (*count)(const Object*, size_t*),
                           OrtStatus* (*fill)(const Object*, Item*, size_t), const Object* object) {
  std::vector<Item> items(ask(count, object));
  if (!items.empty()) check(fill(object, items.data(), items.size()));
  return items;
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

}  // namespace hone::impl::provider
