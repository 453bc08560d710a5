#include "tools/cli/commands.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <nlohmann/json.hpp>

#include "base/files.h"

namespace hone::impl::cli {
namespace {

std::atomic<bool> stop_requested = false;

// Some work cannot be cancelled, such as a run of another library's kernel. Results are in the store by then, and files
// are replaced whole, so ending the process loses nothing.
void end_at_deadline(int /*signal*/) {
  constexpr std::string_view kMessage = "hone: interrupted\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  _exit(kInterrupted);
}

void request_stop(int /*signal*/) {
  constexpr itimerval kDeadline{.it_interval = {}, .it_value = {.tv_sec = 2, .tv_usec = 500'000}};
  if (!stop_requested.exchange(true)) setitimer(ITIMER_REAL, &kDeadline, nullptr);
}

}  // namespace

void require_distinct(const std::vector<OutputFile>& outputs) {
  for (auto one = outputs.begin(); one != outputs.end(); ++one) {
    for (auto other = one + 1; other != outputs.end() && !one->second.empty(); ++other) {
      if (same_file(one->second, other->second) && !is_written_in_place(one->second))
        invalid("{} and {} both name {}", one->first, other->first, printable(other->second, 400));
    }
  }
}

std::string label_of(const Problem& problem) {
  return problem.name.empty() ? canonical_text(problem) : printable(problem.name);
}

std::string flag_of(std::string_view option) {
  std::string flag = "--" + std::string(option);
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string description_of(const Device& device) {
  return device.fingerprint() + (device.threads() > 0 ? fmt::format("; {} threads", device.threads()) : "");
}

void print_json(const Json& object) { fmt::print("{}\n", object.dump(2, ' ', false, Json::error_handler_t::replace)); }

std::string count_text(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

Json seconds_or_null(double seconds) { return seconds > 0 ? Json(seconds) : Json(); }

void catch_interrupts(Waits waits) {
  std::signal(SIGALRM, end_at_deadline);
  struct sigaction action {};
  action.sa_handler = request_stop;
  action.sa_flags = int(SA_RESETHAND | (waits == Waits::go_on ? SA_RESTART : 0));
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return stop_requested; }

}  // namespace hone::impl::cli
