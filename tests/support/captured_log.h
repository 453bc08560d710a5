// Collects the library's warnings for as long as it lives.
#pragma once

#include <string>
#include <vector>

#include "base/log.h"
#include "support/expect.h"

namespace hone::impl {

class CapturedLog : Scoped {
 public:
  CapturedLog() {
    set_log_sink([this](LogLevel /*level*/, const std::string& line) { lines.push_back(line); });
  }
  ~CapturedLog() { set_log_sink({}); }

  std::vector<std::string> lines;
};

}  // namespace hone::impl
