// NVRTC: a "cubin", and likewise "PTX", is a shared library from the host's compiler, behind its size.
#include <dlfcn.h>
#include <fmt/format.h>
#include <nvrtc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "mock.h"

struct _nvrtcProgram : mock::Counted {  // NOLINT(bugprone-reserved-identifier): the header's name.
  std::string source, kernel, log, cubin, ptx;
};

namespace {

constexpr std::array kArchitectures{70, 75, 80, 86, 89, 90};

std::string contents_of(const std::string& path) { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

// The prelude takes the place of the inline assembly, or comes first where there is none.
std::string for_the_host(std::string source, const std::string& kernel) {
  const size_t begin = source.find("#line 1 \"ptx.cuh\""), end = source.find("#line 1 \"portable.cuh\"");
  const std::string prelude = "#include \"prelude.cuh\"\n";
  begin == std::string::npos ? source.insert(0, prelude) : source.replace(begin, end - begin, prelude);
  return source + fmt::format(R"(
    extern "C" const unsigned long* model_argument_sizes() {{ return model_sizes({0}); }}
    extern "C" void model_entry(mock::Thread* const* current, void** arguments) {{
      model_current = current;
      model_call({0}, arguments, model_places({0}));
    }})",
                              kernel);
}

nvrtcResult give(const std::string& bytes, char* to) {
  bytes.copy(to, bytes.size());
  return NVRTC_SUCCESS;
}

}  // namespace

// A version whose built-ins no real toolkit has.
nvrtcResult nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 99, NVRTC_SUCCESS; }
nvrtcResult nvrtcGetNumSupportedArchs(int* numArchs) { return *numArchs = kArchitectures.size(), NVRTC_SUCCESS; }
nvrtcResult nvrtcGetSupportedArchs(int* supportedArchs) {
  return std::ranges::copy(kArchitectures, supportedArchs), NVRTC_SUCCESS;
}
const char* nvrtcGetErrorString(nvrtcResult result) {
  return result == NVRTC_ERROR_COMPILATION ? "NVRTC_ERROR_COMPILATION" : "NVRTC_ERROR";
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram* prog, const char* src, const char* /*name*/, int /*numHeaders*/,
                               const char* const* /*headers*/, const char* const* /*includeNames*/) {
  *prog = new _nvrtcProgram;
  (*prog)->source = src;
  return NVRTC_SUCCESS;
}

nvrtcResult nvrtcAddNameExpression(nvrtcProgram prog, const char* name_expression) {
  return prog->kernel = name_expression, NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram prog, int numOptions, const char* const* options) {
  if (mock::fails("nvrtcCompileProgram")) return prog->log = "planted: no such identifier", NVRTC_ERROR_COMPILATION;
  const std::string_view last = numOptions > 0 ? options[numOptions - 1] : "";
  const auto names = [&](std::string_view kind) {
    return std::ranges::any_of(kArchitectures,
                               [&](int each) { return last == fmt::format("--gpu-architecture={}_{}", kind, each); });
  };
  if (!names("sm") && !names("compute") && last != "--gpu-architecture=sm_90a") return NVRTC_ERROR_INVALID_OPTION;
  if (dlopen("libnvrtc-builtins.so.13.99", RTLD_NOW) == nullptr) return NVRTC_ERROR_BUILTIN_OPERATION_FAILURE;
  std::string folder = std::filesystem::temp_directory_path() / "hone-mock-XXXXXX";
  if (mkdtemp(folder.data()) == nullptr) return NVRTC_ERROR_INTERNAL_ERROR;
  std::ofstream(folder + "/kernel.cc") << for_the_host(prog->source, prog->kernel);
  // NOLINTNEXTLINE(bugprone-command-processor): the paths are the test's own.
  const int status = std::system(fmt::format("cd '{}' && c++ -std=c++17 -w -O1 -fno-strict-aliasing -fno-gnu-unique "
                                             "-shared -fPIC -I'{}' kernel.cc -o kernel.so 2>log",
                                             folder, MOCK_SOURCES)
                                     .c_str());
  const std::string library = contents_of(folder + "/kernel.so");
  prog->log = contents_of(folder + "/log");
  (names("compute") ? prog->ptx : prog->cubin) = fmt::format("MODEL{:11}{}", library.size(), library);
  std::filesystem::remove_all(folder);
  return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

nvrtcResult nvrtcGetLoweredName(nvrtcProgram prog, const char* /*name_expression*/, const char** lowered_name) {
  return *lowered_name = prog->kernel.c_str(), NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram prog, size_t* logSizeRet) {
  return *logSizeRet = prog->log.size() + 1, NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetProgramLog(nvrtcProgram prog, char* log) { return give(prog->log + '\0', log); }
nvrtcResult nvrtcGetCUBINSize(nvrtcProgram prog, size_t* cubinSizeRet) {
  return *cubinSizeRet = prog->cubin.size(), NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetCUBIN(nvrtcProgram prog, char* cubin) { return give(prog->cubin, cubin); }
nvrtcResult nvrtcGetPTXSize(nvrtcProgram prog, size_t* ptxSizeRet) {
  return *ptxSizeRet = prog->ptx.size(), NVRTC_SUCCESS;
}
nvrtcResult nvrtcGetPTX(nvrtcProgram prog, char* ptx) { return give(prog->ptx, ptx); }
nvrtcResult nvrtcDestroyProgram(nvrtcProgram* prog) { return delete *prog, NVRTC_SUCCESS; }
