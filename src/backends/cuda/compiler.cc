#include "backends/cuda/compiler.h"

#include <algorithm>
#include <filesystem>
#include <memory>

#include "base/fail.h"
#include "base/log.h"

namespace hone::impl::cuda {

Compiler::Compiler(const std::string& folders, int newest_toolkit)
    : library(open_toolkit_library(folders, "nvrtc", newest_toolkit, "NVRTC")) {
  // NVRTC asks the loader for its built-ins by name, which finds them in a folder off its path only if they are open.
  int major = 0, minor = 0;
  nvrtcVersion(&major, &minor);
  const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", major, minor);
  try {
    const Library kept_open({std::filesystem::path(library.path()).replace_filename(builtins)},
                            "NVRTC may find it elsewhere");
  } catch (const Error& error) {
    log_info(error.what());
  }
}

std::string Compiler::version() const {
  int major = 0, minor = 0;
  nvrtcVersion(&major, &minor);
  return fmt::format("NVRTC {}.{}", major, minor);
}

// NOLINTNEXTLINE(misc-no-recursion): it is two deep at most.
Compiler::Output Compiler::compile(const std::string& source, const std::string& kernel, int64_t capability,
                                   std::vector<std::string> options) const {
  const auto check = [&](nvrtcResult code) {
    if (code != NVRTC_SUCCESS)
      fail(code == NVRTC_ERROR_OUT_OF_MEMORY ? Status::out_of_memory : Status::device_error, "NVRTC: {}",
           nvrtcGetErrorString(code));
  };
  nvrtcProgram program = nullptr;
  check(nvrtcCreateProgram(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::shared_ptr<void> owner(nullptr, [&](void*) { nvrtcDestroyProgram(&program); });
  const auto text = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  int count = 0;
  check(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(nvrtcGetSupportedArchs(known.data()));
  std::erase_if(known, [&](int each) { return each > capability; });
  if (known.empty())
    fail(Status::unsupported, "{} is too new for compute capability {}.{}", version(), capability / 10,
         capability % 10);
  // For a GPU that NVRTC does not know, the driver compiles the PTX of an earlier one.
  const int target = std::ranges::max(known);
  const bool as_ptx = target != capability;
  // A kernel that spills under its bound on registers (portable.cuh) is compiled again without it.
  const std::string unbounded = "-DALL_REGISTERS";
  const bool bounded = !as_ptx && source.find("#define GROUPS_AT_ONCE") != std::string::npos &&
                       std::ranges::count(options, unbounded) == 0;
  std::vector<std::string> next_options = options;
  next_options.push_back(unbounded);
  if (bounded) options.emplace_back("--ptxas-options=--warn-on-spills");
  // Only the target sm_90a has Hopper's own instructions.
  options.push_back(fmt::format("--gpu-architecture={}_{}{}", as_ptx ? "compute" : "sm", target,
                                capability == 90 && !as_ptx ? "a" : ""));
  std::vector<const char*> words(options.size());
  for (size_t i = 0; i < words.size(); ++i) words[i] = options[i].c_str();
  check(nvrtcAddNameExpression(program, kernel.c_str()));
  const nvrtcResult code = nvrtcCompileProgram(program, int(words.size()), words.data());
  std::string log = text(nvrtcGetProgramLogSize, nvrtcGetProgramLog);
  log.resize(std::min(log.size(), log.find('\0')));
  if (code != NVRTC_SUCCESS)
    fail(Status::device_error, "{} does not compile ({}):\n{}", kernel, nvrtcGetErrorString(code), log);
  if (bounded && log.find("are spilled") != std::string::npos) return compile(source, kernel, capability, next_options);
  const char* symbol = nullptr;
  check(nvrtcGetLoweredName(program, kernel.c_str(), &symbol));
  return {as_ptx ? text(nvrtcGetPTXSize, nvrtcGetPTX) : text(nvrtcGetCUBINSize, nvrtcGetCUBIN), symbol, log};
}

}  // namespace hone::impl::cuda
