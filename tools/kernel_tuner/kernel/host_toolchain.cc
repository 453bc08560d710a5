// C and C++: the system's compiler makes a shared library of the kernel, with one entry that passes it its arguments.
#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "base/fail.h"
#include "base/host.h"
#include "base/words.h"
#include "tools/kernel_tuner/kernel/host_entry.h"
#include "tools/kernel_tuner/kernel/subprocess.h"
#include "tools/kernel_tuner/kernel/system_compiler.h"
#include "tools/kernel_tuner/kernel/toolchain.h"
#include "tune/measure/builder.h"

namespace hone::impl {
namespace {

namespace fs = std::filesystem;

// OpenMP's runtime, for one, leaves threads running, and must not be unloaded with the kernel that brought it in.
void keep_libraries_other_than_kernels(const fs::path& kernel_name) {
  for (const fs::path& path : loaded_libraries()) {
    if (path.filename() != kernel_name) dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

// The linker's trace has a line for each of its inputs, or for each member that it takes from an archive.
Paths files_linked(const std::string& trace, const fs::path& folder) {
  Paths files;
  std::error_code ignored;
  for (const std::string& line : split(trace, '\n')) {
    const fs::path file = folder / line.substr(0, line.ends_with(')') ? line.rfind('(') : line.size());
    if (fs::is_regular_file(file, ignored)) files.insert(file);
  }
  return files;
}

class HostProgram {
 public:
  HostProgram(const Order& order, std::vector<std::string> compiler) : compiler_(std::move(compiler)) {
    for (const auto& [argument, start, memory] : order.operands) {
      if (argument.memory != Argument::local) arguments_.push_back(memory ? memory->address().pointer() : start.data());
    }
    // The kernel's names stay its own, even where the C library or another candidate has the same.
    std::vector<std::string> last{"-lm", "-shared", "-Wl,-Bsymbolic", "-Wl,-z,defs",
                                  "-o",  library_,  "-Wl,--trace",    "-MD"};
    last.insert(last.end(), kListingOptions.begin(), kListingOptions.end());
    // Clang, which alone has this option, lists the modules that it finds there only on request.
    if (std::ranges::any_of(order.options,
                            [](const std::string& word) { return word.starts_with("-fprebuilt-module-path"); }))
      last.insert(last.end(), {"-Xclang", "-module-file-deps"});
    const ProgramResult result = compile(order, host_entry(order), last);
    note_files(order, result);
    if (!result.failure.empty())
      throw CandidateFailure(result.killed ? Outcome::crashed : Outcome::build_failed,
                             fmt::format("the compiler {}:\n{}", result.failure, result.errors));
    require_pointer_types(order, result.errors,
                          [&](const std::string& probe) { return compile(order, probe, {"-fsyntax-only"}).errors; });
  }

  // It is loaded by its first run, as its constructors may crash or hang like the kernel itself.
  void run() {
    if (entry_ == nullptr) load();
    entry_(arguments_.data());
  }

 private:
  using Entry = void(const void* const*);

  ProgramResult compile(const Order& order, const std::string& appendix, const std::vector<std::string>& last) const {
    const std::string unit = std::string(kUnitName) + (order.kernel.language == Language::c ? ".c" : ".cc");
    std::vector<std::string> command = compiler_;
    command.insert(command.end(),
                   {"-O2", "-fPIC", "-fvisibility=hidden", folder_.write(unit, order.source + appendix)});
    std::ranges::move(order.options_and_folders(), std::back_inserter(command));
    command.insert(command.end(), last.begin(), last.end());
    return run_program(command, order.folder, folder_);
  }

  // A header or a library that was not found is in no list, so such a failure cannot be told from a mended one later.
  static void note_files(const Order& order, const ProgramResult& result) {
    Paths linked = files_linked(result.output, order.folder);
    const bool may_lack_a_file = !linked.empty() || result.errors.find("fatal error") != std::string::npos;
    if (result.killed || (!result.failure.empty() && may_lack_a_file)) return;
    order.read = files_read(order, result.output);
    if (order.read) order.read->merge(linked);
  }

  void load() {
    void* handle = dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle == nullptr) fail(Status::device_error, "it cannot be loaded: {}", dlerror());
    handle_.reset(handle, dlclose);
    keep_libraries_other_than_kernels(library_.filename());
    entry_ = reinterpret_cast<Entry*>(dlsym(handle, "hone_entry"));
    if (entry_ == nullptr) fail(Status::device_error, "it cannot be called: {}", dlerror());
  }

  const std::vector<std::string> compiler_;
  const ScratchFolder folder_;
  const fs::path library_ = folder_.path() / "hone-candidate.so";
  std::vector<const void*> arguments_;
  std::shared_ptr<void> handle_;
  Entry* entry_ = nullptr;
};

class HostToolchain final : public Toolchain {
 public:
  explicit HostToolchain(Language language) : compiler_(system_compiler(language)) {}

  // The compiler is not asked, as nothing here could stop it if it hung. Any word may name it, as in "ccache gcc".
  std::string version() const override {
    std::string text = fmt::format("{} CPUs", usable_cpus());
    for (const char* variable :
         {"OMP_NUM_THREADS", "CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH", "LD_LIBRARY_PATH"}) {
      if (const char* value = std::getenv(variable)) text += fmt::format(" {}={}", variable, value);
    }
    for (const std::string& word : compiler_) {
      text += ' ' + word;
      if (const auto program = find_program(word))
        text +=
            fmt::format(" {} {}", fs::file_size(*program), fs::last_write_time(*program).time_since_epoch().count());
    }
    return text;
  }

  Launcher build(const Order& order) const override {
    return [program = std::make_shared<HostProgram>(order, compiler_)] { program->run(); };
  }

 private:
  const std::vector<std::string> compiler_;
};

}  // namespace

std::unique_ptr<Toolchain> host_toolchain(Language language) { return std::make_unique<HostToolchain>(language); }

}  // namespace hone::impl
