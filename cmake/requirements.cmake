# Names every missing dependency at once, with the command that installs them. pip's users never see scripts/build.
if(NOT SKBUILD)
  return()
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
  set(on_x86 xbyak/xbyak.h=libxbyak-dev)
endif()
if(HONE_ONNX)
  set(for_onnx google/protobuf/message_lite.h=libprotobuf-dev)
endif()
set(missing "")
foreach(requirement IN ITEMS hwy/highway.h=libhwy-dev cpuinfo.h=libcpuinfo-dev sqlite3.h=libsqlite3-dev
        zlib.h=zlib1g-dev fmt/format.h=libfmt-dev CLI/CLI.hpp=libcli11-dev nlohmann/json.hpp=nlohmann-json3-dev
        xxhash.h=libxxhash-dev CL/cl.h=opencl-c-headers csv.h=libcsv-dev re2/re2.h=libre2-dev
        Eigen/Cholesky=libeigen3-dev ${on_x86} ${for_onnx})
  string(REPLACE "=" ";" requirement ${requirement})
  list(POP_FRONT requirement header package)
  find_path(folder_of_${package} ${header} PATH_SUFFIXES eigen3 NO_CACHE)
  if(NOT folder_of_${package})
    string(APPEND missing " ${package}")
  endif()
endforeach()
find_program(protoc protoc NO_CACHE)
if(HONE_ONNX AND NOT protoc)
  string(APPEND missing " protobuf-compiler")
endif()
find_package(Python 3.10 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_Development.Module_FOUND)
  string(APPEND missing " python3-dev")
endif()

if(missing)
  message(FATAL_ERROR "hone needs libraries that were not found. On Debian or Ubuntu, install them with\n"
                      "  sudo apt-get install${missing}\n")
endif()
