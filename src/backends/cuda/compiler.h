// NVRTC, which turns CUDA source into a cubin.
#pragma once

#include <nvrtc.h>

#include <string>
#include <vector>

#include "backends/cuda/libraries.h"

namespace hone::impl::cuda {

// Threads may share it.
struct Compiler {
  // A device runs only the code of toolkits up to its Driver::newest_toolkit().
  explicit Compiler(const std::string& folders, int newest_toolkit = kNewestToolkit);

  struct Output {
    std::string cubin;  // Or PTX, for a GPU that is newer than NVRTC. The driver loads both alike.
    std::string symbol, log;
  };
  // For a compute capability such as 80. A build error carries the log. `kernel` may be a C++ name.
  Output compile(const std::string& source, const std::string& kernel, int64_t capability,
                 std::vector<std::string> options) const;
  std::string version() const;

  const Library library;
  HONE_FUNCTION(nvrtcVersion);
  HONE_FUNCTION(nvrtcGetErrorString);
  HONE_FUNCTION(nvrtcGetNumSupportedArchs);
  HONE_FUNCTION(nvrtcGetSupportedArchs);
  HONE_FUNCTION(nvrtcCreateProgram);
  HONE_FUNCTION(nvrtcAddNameExpression);
  HONE_FUNCTION(nvrtcCompileProgram);
  HONE_FUNCTION(nvrtcGetLoweredName);
  HONE_FUNCTION(nvrtcGetProgramLogSize);
  HONE_FUNCTION(nvrtcGetProgramLog);
  HONE_FUNCTION(nvrtcGetCUBINSize);
  HONE_FUNCTION(nvrtcGetCUBIN);
  HONE_FUNCTION(nvrtcGetPTXSize);
  HONE_FUNCTION(nvrtcGetPTX);
  HONE_FUNCTION(nvrtcDestroyProgram);
};

}  // namespace hone::impl::cuda
