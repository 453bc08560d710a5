cmake_minimum_required(VERSION 3.25)
set(parent_has_cxx ${CMAKE_CXX_COMPILER_LOADED})
project(hone VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Self-tuning kernels that make neural networks faster")

option(HONE_CUDA "Build the CUDA back end, if its headers are found" ON)
option(HONE_ONNX "Let the command line read ONNX models, if protobuf and ONNX are found" ON)
option(HONE_ONNXRUNTIME "Build the provider for ONNX Runtime, if its headers are found" ${PROJECT_IS_TOP_LEVEL})
option(HONE_CLI "Build the command line" ${PROJECT_IS_TOP_LEVEL})
option(HONE_INSTALL "Generate the rules for installing" ON)
option(HONE_UNITY "Compile each part as one file" ON)
set(HONE_ONNXRUNTIME_ROOT "" CACHE PATH "The folder of ONNX Runtime's headers, or the prefix above it")
set(HONE_CUDA_ROOT "" CACHE PATH "The prefix of CUDA's headers")
set(HONE_ONEDNN_ROOT "" CACHE PATH "The prefix of a oneDNN 3 that was built with OpenMP")
# -DHONE_ONNX_SOURCE=FOLDER names the folder that holds the Python package onnx, if it is not build/onnx-source.
set(HONE_TESTS OFF CACHE STRING "ON builds the tests and the examples; kernels or threads, only those tests")
set(HONE_SANITIZE "" CACHE STRING "Sanitizers to build with: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "The folder of libraries, relative to the prefix")
endif()
include(GNUInstallDirs)

include(cmake/requirements.cmake)
find_library(CPUINFO_LIBRARY cpuinfo REQUIRED)  # Debian 12's CMake package for it names files that are not there.
find_library(CSV_LIBRARY csv REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_path(OPENCL_INCLUDE CL/cl.h REQUIRED)
find_path(XXHASH_INCLUDE xxhash.h REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(hone_settings INTERFACE)
target_include_directories(hone_settings INTERFACE include src .)
target_compile_options(hone_settings INTERFACE -Wall -Wextra -Wshadow -Wno-psabi)
target_compile_definitions(hone_settings INTERFACE HONE_VERSION="${PROJECT_VERSION}")

include(cmake/sanitizers.cmake)
include(cmake/unity.cmake)
include(cmake/embed.cmake)
include(cmake/hone_part.cmake)
hone_part(base src/base fmt::fmt Threads::Threads ${CMAKE_DL_LIBS} ${CSV_LIBRARY})
hone_part(graph src/graph hone_base)
hone_part(ops src/ops hone_graph)
hone_part(engine src/engine hone_ops)
hone_part(cpu src/backends/cpu hone_engine hwy::hwy ${CPUINFO_LIBRARY} Threads::Threads)
hone_part(vendors src/backends/onednn hone_engine)
hone_part(gpu src/backends/gpu hone_engine Threads::Threads)
hone_part(opencl src/backends/opencl hone_gpu)
include(cmake/cuda.cmake)
hone_part(verify src/verify hone_engine ZLIB::ZLIB)
hone_part(measure src/tune/measure hone_verify)
hone_part(isolation src/tune/worker hone_measure)
hone_part(search src/tune/search hone_measure)
hone_part(store src/store hone_measure SQLite::SQLite3)
hone_part(partition src/partition hone_engine)
hone_part(plan src/plan hone_partition hone_isolation hone_search hone_store hone_cpu hone_vendors hone_opencl hone_cuda)
target_link_libraries(hone_isolation PRIVATE nlohmann_json::nlohmann_json)
target_link_libraries(hone_search PRIVATE Eigen3::Eigen)

target_include_directories(hone_base SYSTEM PRIVATE ${XXHASH_INCLUDE})
file(RELATIVE_PATH library_from_program ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_source_files_properties(src/base/installation.cc PROPERTIES
                            COMPILE_DEFINITIONS HONE_LIBRARY_FOLDER="${library_from_program}")
target_include_directories(hone_opencl SYSTEM PUBLIC ${OPENCL_INCLUDE})
file(GLOB_RECURSE gpu_kernels CONFIGURE_DEPENDS src/backends/*.cl src/backends/*.cu src/backends/*.cuh
     src/backends/*.ptx)
hone_embed(hone_gpu embedded_kernels.inc ${gpu_kernels})

# Kernels are compiled for SSE4, AVX2, AVX-512 and NEON, and for any processor. Their vectors have a fixed length.
target_compile_options(hone_cpu PRIVATE -include ${PROJECT_SOURCE_DIR}/src/backends/cpu/microkernels/targets.h)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")  # There, the inner loops are generated at run time.
  find_path(XBYAK_INCLUDE xbyak/xbyak.h REQUIRED)
  target_include_directories(hone_cpu SYSTEM PUBLIC ${XBYAK_INCLUDE})
endif()
# The micro-kernels need every vector register; left to itself, GCC parks pairs of integers in one.
hone_vector_sources(hone_cpu -fno-tree-vectorize ${kernel_sanitizer_options})

file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cc)
add_library(hone SHARED ${api_sources})
target_include_directories(hone PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                       $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(hone INTERFACE $<INSTALL_INTERFACE:cxx_std_20>)
target_link_libraries(hone PRIVATE hone_plan)
target_link_options(hone PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)
if(NOT HONE_SANITIZE)  # A sanitizer's functions come with the program.
  target_link_options(hone PRIVATE -Wl,--no-undefined)
endif()
set_target_properties(hone PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# The library looks for it in its own folder.
add_executable(hone_worker src/api/worker/main.cc)
target_link_libraries(hone_worker PRIVATE hone hone_settings)
set_target_properties(hone_worker PROPERTIES OUTPUT_NAME hone-worker BUILD_RPATH_USE_ORIGIN ON
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

include(cmake/onednn.cmake)

# What a project that includes this one links, so that the files which the library loads are built too.
add_library(hone_complete INTERFACE)
target_link_libraries(hone_complete INTERFACE hone)
if(parent_has_cxx)  # In a project that has only C, this would be an error.
  target_compile_features(hone_complete INTERFACE cxx_std_20)
endif()
add_dependencies(hone_complete hone_worker)
if(TARGET hone_onednn)
  add_dependencies(hone_complete hone_onednn)
endif()
add_library(hone::hone ALIAS hone_complete)

if(HONE_TESTS AND NOT HONE_TESTS MATCHES "^(kernels|threads)$")
  set(all_tests ON)
endif()

hone_part(translate frontends/onnx/translate hone_ops)
set_target_properties(hone_translate PROPERTIES EXCLUDE_FROM_ALL ON)

if(HONE_CLI OR all_tests)
  # The command line links the parts themselves, so the library need export nothing for its sake.
  find_package(CLI11 REQUIRED)
  find_library(RE2_LIBRARY re2 REQUIRED)  # Debian 12 has no CMake package for it.
  hone_part(formats tools/formats hone_search hone_store ${RE2_LIBRARY})
  hone_part(expression tools/kernel_tuner/expression hone_search)
  hone_part(kernel tools/kernel_tuner/kernel hone_expression hone_plan hone_formats)
  hone_part(t1 tools/kernel_tuner/t1 hone_kernel nlohmann_json::nlohmann_json)
  include(cmake/onnx.cmake)
  add_executable(hone_fit_search EXCLUDE_FROM_ALL tools/fit/search.cc)
  target_link_libraries(hone_fit_search PRIVATE hone_t1)
  file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS tools/cli/*.cc)
  add_executable(hone_cli ${cli_sources} src/api/listing_api.cc)
  file(GLOB report_files CONFIGURE_DEPENDS tools/cli/report/*.css tools/cli/report/*.js)
  hone_embed(hone_cli embedded_report.inc ${report_files})
  target_link_libraries(hone_cli PRIVATE hone_t1 hone_onnx CLI11::CLI11)
  set_target_properties(hone_cli PROPERTIES OUTPUT_NAME hone)
endif()

if(HONE_ONNXRUNTIME)
  include(cmake/onnxruntime.cmake)
endif()

# These parts read, choose, store and dispatch, and a run spends almost no time in them. So they are built quickly.
foreach(target IN ITEMS hone hone_cli hone_cuda hone_formats hone_gpu hone_isolation hone_measure hone_onnx
        hone_onnxruntime hone_opencl hone_partition hone_plan hone_store hone_t1 hone_translate hone_vendors)
  if(TARGET ${target} AND CMAKE_BUILD_TYPE STREQUAL Release)
    target_compile_options(${target} PRIVATE -O1 $<$<CXX_COMPILER_ID:GNU>:-fno-inline-functions-called-once>)
  endif()
endforeach()

if(HONE_INSTALL)
  include(cmake/install.cmake)
endif()

if(SKBUILD)  # pip is building the Python package.
  add_subdirectory(python)
endif()

if(HONE_TESTS)
  add_subdirectory(tests)
endif()

add_executable(hone_overheads EXCLUDE_FROM_ALL bench/overheads.cc)
target_link_libraries(hone_overheads PRIVATE hone)
add_executable(hone_sizes EXCLUDE_FROM_ALL bench/sizes.cc)
target_link_libraries(hone_sizes PRIVATE hone)
add_executable(hone_graphs EXCLUDE_FROM_ALL bench/graphs.cc)
target_link_libraries(hone_graphs PRIVATE hone)
add_executable(hone_cliffs EXCLUDE_FROM_ALL bench/cliffs.cc)
target_link_libraries(hone_cliffs PRIVATE hone)
add_executable(hone_decoding EXCLUDE_FROM_ALL bench/decoding.cc)
target_link_libraries(hone_decoding PRIVATE hone fmt::fmt Threads::Threads)
add_executable(hone_candidates EXCLUDE_FROM_ALL bench/candidates.cc)
target_link_libraries(hone_candidates PRIVATE hone_plan)
find_library(CLBLAST_LIBRARY clblast)
if(CLBLAST_LIBRARY)
  add_executable(hone_opencl_bench EXCLUDE_FROM_ALL bench/opencl.cc)
  target_link_libraries(hone_opencl_bench PRIVATE hone ${CLBLAST_LIBRARY})
endif()
