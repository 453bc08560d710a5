#include "base/log.h"

#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

#include "base/fork.h"

namespace hone::impl {
namespace {

Mutex sink_mutex;
LogSink current_sink;

void write(LogLevel level, const std::string& message) {
  std::unique_lock lock(sink_mutex);
  const LogSink sink = current_sink;
  lock.unlock();
  if (sink) return sink(level, message);
  std::fprintf(stderr, "hone: %s%s\n", level == LogLevel::warning ? "warning: " : "", message.c_str());
}

}  // namespace

void set_log_sink(LogSink sink) {
  const std::lock_guard lock(sink_mutex);
  current_sink = std::move(sink);
}

void warn(const std::string& message) { write(LogLevel::warning, message); }

bool info_wanted() {
  const char* value = std::getenv("HONE_LOG");
  return value != nullptr && *value != '\0' && std::string_view(value) != "0";
}

void log_info(const std::string& message) {
  if (info_wanted()) write(LogLevel::info, message);
}

}  // namespace hone::impl
