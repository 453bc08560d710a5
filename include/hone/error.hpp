// The one exception that hone throws.
#pragma once

#include <stdexcept>
#include <string>

#define HONE_EXPORT __attribute__((visibility("default")))

namespace hone {

// The values equal those of hone_status in hone.h, which explains them.
enum class Status { ok, invalid, unsupported, out_of_memory, no_plan, device_error, store_error, internal_error };

class HONE_EXPORT Error : public std::runtime_error {
 public:
  Error(Status code, const std::string& message) : std::runtime_error(message), code_(code) {}
  Status code() const noexcept { return code_; }

 private:
  Status code_;
};

}  // namespace hone
