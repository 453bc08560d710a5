find_package(GTest REQUIRED)
if(NOT all_tests)
  include(subsets.cmake)
  return()
endif()

find_package(OpenCL REQUIRED)
find_library(OCLGRIND_LIBRARY oclgrind-rt PATH_SUFFIXES oclgrind REQUIRED)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
file(GLOB api_test_sources CONFIGURE_DEPENDS api/*.cc)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
list(FILTER test_sources EXCLUDE REGEX "/tests/(api|cuda|graph|memory)/")

add_executable(hone_tests ${test_sources} ${support_sources})
target_link_libraries(hone_tests PRIVATE hone_t1 SQLite::SQLite3)
target_compile_definitions(hone_tests PRIVATE HONE_OCLGRIND="${OCLGRIND_LIBRARY}")
file(GLOB graph_test_sources CONFIGURE_DEPENDS graph/*.cc)
add_executable(hone_graph_tests ${graph_test_sources} support/conformance.cc support/fenced_run.cc
               support/random_problems.cc)
target_link_libraries(hone_graph_tests PRIVATE hone_plan)
file(GLOB gpu_graph_tests CONFIGURE_DEPENDS graph/gpu_*_test.cc)
set_property(SOURCE ${gpu_graph_tests} APPEND PROPERTY COMPILE_DEFINITIONS HONE_OCLGRIND="${OCLGRIND_LIBRARY}")
# These see only what users see: the public headers and the shared library.
add_executable(hone_api_tests ${api_test_sources})
target_link_libraries(hone_api_tests PRIVATE hone OpenCL::OpenCL)

add_library(faulty_builder MODULE modules/faulty_builder.cc)
target_link_libraries(faulty_builder PRIVATE hone)
target_compile_definitions(hone_api_tests PRIVATE FAULTY_BUILDER="$<TARGET_FILE:faulty_builder>")
add_dependencies(hone_api_tests faulty_builder hone_worker)
add_dependencies(hone_tests hone_worker)

set(test_programs hone_tests hone_graph_tests hone_api_tests)
if(NOT HONE_SANITIZE)  # These replace malloc, as a sanitizer does.
  file(GLOB memory_test_sources CONFIGURE_DEPENDS memory/*.cc)
  add_executable(hone_memory_tests ${memory_test_sources})
  target_link_libraries(hone_memory_tests PRIVATE hone)
  add_dependencies(hone_memory_tests hone_worker)
  list(APPEND test_programs hone_memory_tests)
endif()

foreach(target ${test_programs})
  target_include_directories(${target} PRIVATE .)
  target_compile_options(${target} PRIVATE -O0 -Wall -Wextra)  # The time goes into the library, not into the tests.
  target_link_libraries(${target} PRIVATE GTest::gmock_main)
endforeach()

if(CUDA_INCLUDE AND NVRTC_INCLUDE AND CUDNN_INCLUDE AND CUBLASLT_INCLUDE)
  set(mock_folder ${PROJECT_BINARY_DIR}/mock_cuda)
  file(GLOB mock_sources CONFIGURE_DEPENDS mock_cuda/*.cc)
  add_library(mock_cuda MODULE ${mock_sources})
  target_include_directories(mock_cuda SYSTEM PRIVATE ${CUDA_INCLUDE} ${NVRTC_INCLUDE} ${CUDNN_INCLUDE} ${CUBLASLT_INCLUDE})
  target_compile_definitions(mock_cuda PRIVATE MOCK_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}/mock_cuda")
  target_compile_options(mock_cuda PRIVATE -O1)
  target_link_libraries(mock_cuda PRIVATE hone_ops ${CMAKE_DL_LIBS})
  set_target_properties(mock_cuda PROPERTIES CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
  # The stand-in for NVRTC asks the loader for this by name, as the real one does. It need hold nothing.
  file(CONFIGURE OUTPUT empty.c CONTENT "")
  add_library(mock_builtins SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.c)
  set_target_properties(mock_builtins PROPERTIES OUTPUT_NAME nvrtc-builtins SOVERSION 13.99
                                                 LIBRARY_OUTPUT_DIRECTORY ${mock_folder})
  add_dependencies(mock_cuda mock_builtins)
  file(MAKE_DIRECTORY ${mock_folder})
  foreach(name cuda.so.1 nvrtc.so.13 cublasLt.so.13 cudnn.so.9 cudnn_graph.so.9 cudnn_ops.so.9 cudnn_cnn.so.9
               cudnn_heuristic.so.9 cudnn_engines_precompiled.so.9 cudnn_engines_runtime_compiled.so.9)
    file(CREATE_LINK libmock_cuda.so ${mock_folder}/lib${name} SYMBOLIC)
  endforeach()

  file(GLOB cuda_test_sources CONFIGURE_DEPENDS cuda/*.cc)
  target_sources(hone_tests PRIVATE ${cuda_test_sources})
  set_source_files_properties(${cuda_test_sources} PROPERTIES COMPILE_DEFINITIONS
    "MOCK_CUDA_FOLDER=\"${mock_folder}\";TRICKY_SUITE=\"${PROJECT_SOURCE_DIR}/suites/tricky.txt\"")
  add_dependencies(hone_tests mock_cuda)
  file(GLOB cuda_graph_tests CONFIGURE_DEPENDS graph/cuda/*.cc)
  target_sources(hone_graph_tests PRIVATE ${cuda_graph_tests})
  set_property(SOURCE ${gpu_graph_tests} APPEND PROPERTY COMPILE_DEFINITIONS MOCK_CUDA_FOLDER="${mock_folder}")
  add_dependencies(hone_graph_tests mock_cuda)

  # It runs the nvdisasm that lies beside it. If there is none, the tests that read machine code fail.
  find_program(CUOBJDUMP cuobjdump HINTS ${fetched_cuda} ${cuda_hints} PATH_SUFFIXES bin NO_CACHE)
  set_property(SOURCE ${cuda_test_sources} ${cuda_graph_tests} APPEND PROPERTY COMPILE_DEFINITIONS
               HONE_CUOBJDUMP="${CUOBJDUMP}")
else()
  message(WARNING "The CUDA tests are left out. They need the headers of CUDA, cuDNN and cuBLASLt, which scripts/test installs.")
endif()

# The command line with the stand-ins of -DHONE_CUDA=OFF. It fails to link if one for cuda_device.h is missing.
add_library(absent_cuda OBJECT ${PROJECT_SOURCE_DIR}/src/backends/cuda/absent.cc)
target_link_libraries(absent_cuda PRIVATE hone_gpu)
add_executable(hone_without_cuda $<TARGET_OBJECTS:absent_cuda> $<TARGET_OBJECTS:hone_cli>)
get_target_property(cli_libraries hone_cli LINK_LIBRARIES)
target_link_libraries(hone_without_cuda PRIVATE ${cli_libraries})

file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/examples/*.cc)
list(FILTER examples EXCLUDE REGEX "/onnxruntime.cc$")
foreach(example ${examples})
  get_filename_component(name ${example} NAME_WE)
  add_executable(example_${name} ${example})
  target_link_libraries(example_${name} PRIVATE hone)
endforeach()
if(TARGET hone_onnxruntime)  # For the linters. scripts/test-install builds it, where ONNX Runtime's library is at hand.
  add_library(example_onnxruntime OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/onnxruntime.cc)
  target_include_directories(example_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
endif()
add_library(transpose MODULE ${PROJECT_SOURCE_DIR}/examples/modules/transpose.cc)
target_link_libraries(transpose PRIVATE hone)

file(GLOB released_programs CONFIGURE_DEPENDS compatibility/*/program.c*)
foreach(program ${released_programs})
  string(REGEX REPLACE ".*/([^/]+)/program\\.(c+)$" "\\1-\\2" name ${program})
  add_executable(${name} ${program})
  target_link_libraries(${name} PRIVATE hone)
endforeach()

if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  add_subdirectory(fuzz)
endif()
