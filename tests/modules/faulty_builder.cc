// A builder whose knob `fault` says what goes wrong, and `at` when: in the build (0), or in that run.
// It adds a line to $FAULTY_LOG for each build, and a candidate takes `ms` milliseconds by its own clock.
// It opens the library $FAULTY_LIBRARY, if there is one.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <hone/measure.hpp>
#include <mutex>

namespace {

bool spoilt = false;
std::atomic<int> twins = 0;

void commit(const std::string& fault) {
  if (fault == "throw") throw std::runtime_error("as planned");
  if (fault == "segfault" || (fault == "victim" && spoilt)) {
    std::signal(SIGSEGV, SIG_DFL);  // An OpenCL driver may have taken it over.
    std::raise(SIGSEGV);
  }
  if (fault == "exit") std::_Exit(7);
  if (fault == "spoil") spoilt = true;
  if (fault == "waiter") usleep(100'000);
  if (fault == "twin") ++twins;
  while (fault == "twin" && twins % 2 == 1) usleep(1000);  // It waits for the other.
  static std::mutex compiler;
  const std::lock_guard lock(compiler);
  if (fault == "patricide") kill(getppid(), SIGKILL);
  if (fault == "hang with child" && fork() == 0) std::ofstream(std::getenv("FAULTY_CHILD")) << getpid();
  while (fault.starts_with("hang") || fault == "patricide") pause();
}

hone::Runner build(const hone::Configuration& configuration) {
  if (const char* log = std::getenv("FAULTY_LOG")) std::ofstream(log, std::ios::app) << configuration.describe() + '\n';
  if (const char* library = std::getenv("FAULTY_LIBRARY")) dlopen(library, RTLD_NOW);
  const std::string fault = configuration.text("fault");
  if (configuration.integer("at") == 0) commit(fault);
  return {.check = [=] { return fault == "wrong" || (fault == "reader" && spoilt) ? "it is off" : ""; },
          .timed_run =
              [=, runs = 0]() mutable {
                if (++runs == configuration.integer("at")) commit(fault);
                return configuration.real("ms") * 1e-3;
              }};
}

}  // namespace

HONE_BUILDER(build)
