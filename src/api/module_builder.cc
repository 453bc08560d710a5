#include "api/module_builder.h"

#include <dlfcn.h>

#include <filesystem>
#include <mutex>

#include "api/spaces.h"
#include "base/fail.h"
#include "base/fork.h"
#include "base/stopwatch.h"
#include "plan/custom/dependencies.h"

namespace hone::impl {
namespace {

class UsersRunner final : public Runner {
 public:
  explicit UsersRunner(hone::Runner runner) : runner_(std::move(runner)) {
    if (!runner_.run && !runner_.timed_run) invalid("the builder returned a runner with neither run nor timed_run");
  }

  Verdict check() override {
    sample();
    return {runner_.check ? runner_.check() : ""};
  }

  double sample() override {
    if (runner_.timed_run) return runner_.timed_run();
    const Stopwatch watch;
    runner_.run();
    return watch.seconds();
  }

 private:
  const hone::Runner runner_;
};

class UsersBuilder : public Builder {
 public:
  explicit UsersBuilder(BuildFunction function) : function_(std::move(function)) {
    if (!function_) invalid("the builder is empty");
  }

  std::unique_ptr<Runner> build(const std::string& tag) override {
    return std::make_unique<UsersRunner>(function_(decoded(tag)));
  }

 private:
  const BuildFunction function_;
};

// A module's results depend on all the libraries of its process, among them those that it opens to build a candidate.
class ModuleBuilder final : public UsersBuilder {
 public:
  using UsersBuilder::UsersBuilder;

  Entry try_build(const std::string& tag) override {
    // A library that is replaced on disk stays as it was in this process, so the first digest of each is the true one.
    static Mutex mutex;
    static Dependencies as_loaded("/");
    Entry entry = UsersBuilder::try_build(tag);
    Paths libraries;
    for (const std::filesystem::path& path : loaded_libraries()) {
      // One that is gone already was made for a candidate.
      if (std::error_code ignored; std::filesystem::exists(path, ignored))
        libraries.insert(std::filesystem::absolute(path));
    }
    const std::lock_guard lock(mutex);
    entry.result.version = as_loaded.list(libraries);
    return entry;
  }
};

}  // namespace

// It is never unloaded, as what it has thrown or started may outlive the tuning.
std::unique_ptr<Builder> load_module(const std::string& path) {
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) invalid("the module cannot be loaded: {}", dlerror());
  auto* entry = reinterpret_cast<void (*)(const Configuration&, hone::Runner&)>(dlsym(library, "hone_builder_1"));
  if (entry == nullptr) invalid("the module {} has no HONE_BUILDER", printable(path, 400));
  return std::make_unique<ModuleBuilder>([entry](const Configuration& configuration) {
    hone::Runner runner;
    entry(configuration, runner);
    return runner;
  });
}

std::unique_ptr<Builder> module_builder(const hone::Builder& builder, bool isolate, TimeLimits limits, int threads) {
  const auto* module = std::get_if<Module>(&builder);
  if (module == nullptr && isolate) invalid("isolate=1: a worker can load a hone::Module, but cannot call a function");
  if (module == nullptr) return std::make_unique<UsersBuilder>(std::get<BuildFunction>(builder));
  if (module->path.empty()) invalid("the module has no path");
  const std::string path = std::filesystem::absolute(module->path);
  return isolate ? isolated_builder({std::string(kModuleJob), {path}}, limits, threads) : load_module(path);
}

}  // namespace hone::impl
