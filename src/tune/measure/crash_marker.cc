#include "tune/measure/crash_marker.h"

#include <unistd.h>

#include <csignal>

#include "tune/measure/builder.h"
#include "tune/measure/fields.h"

namespace hone::impl {
namespace {

constexpr std::string_view kKind = "on trial";  // Of the artefact in the store.
constexpr int64_t kMostDeaths = 2;              // The first may have been the user's doing.

// The marker may be that of a tuner which is still running.
bool is_alive(int64_t process) {
  return process > 0 && process != getpid() && (kill(pid_t(process), 0) == 0 || errno == EPERM);
}

}  // namespace

CrashMarker::CrashMarker(Cache& cache, std::string key) : cache_(cache), key_(std::move(key)) {
  const Fields marker = unpacked(cache_.get(kKind, key_).value_or("")).value_or(Fields{});
  if (marker.size() != 3 || is_alive(to_integer(marker[2]).value_or(0))) return;
  suspect_ = marker[0];
  deaths_ = to_integer(marker[1]).value_or(0);
}

void CrashMarker::watch(const std::string& tag, const std::function<void()>& trial) {
  const int64_t deaths = tag == suspect_ ? deaths_ : 0;
  try {
    if (deaths >= kMostDeaths) throw CandidateFailure(Outcome::crashed, "two earlier tunings died while it ran");
    cache_.put(kKind, key_, packed(Fields{tag, std::to_string(deaths + 1), std::to_string(getpid())}));
    trial();
  } catch (...) {
    cache_.put(kKind, key_, "");
    throw;
  }
  cache_.put(kKind, key_, "");
}

}  // namespace hone::impl
