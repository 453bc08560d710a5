// Warnings, and the account of planning that $HONE_LOG asks for.
#pragma once

#include <functional>
#include <string>

namespace hone::impl {

enum class LogLevel { warning, info };
using LogSink = std::function<void(LogLevel, const std::string&)>;

// For the whole process. An empty sink means standard error.
void set_log_sink(LogSink sink);
void warn(const std::string& message);
// Whether $HONE_LOG is set to anything but 0.
bool info_wanted();
void log_info(const std::string& message);

}  // namespace hone::impl
