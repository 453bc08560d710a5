# The reader of ONNX models, which libhone.so does not link. Without protobuf and ONNX it only says that it is absent.
if(HONE_ONNX)
  find_package(Protobuf QUIET)
  # scripts/build unpacks the Python package onnx there. pip installs it as a requirement of the build, in a folder of
  # CMAKE_PREFIX_PATH that is new each time, and so is not cached.
  find_path(HONE_ONNX_SOURCE onnx/inliner/inliner.cc HINTS ${PROJECT_SOURCE_DIR}/build/onnx-source NO_CACHE)
endif()

add_library(hone_onnx STATIC)
target_link_libraries(hone_onnx PUBLIC hone_translate)
if(NOT HONE_ONNX OR NOT Protobuf_FOUND OR NOT Protobuf_PROTOC_EXECUTABLE OR NOT HONE_ONNX_SOURCE)
  message(STATUS "protobuf and ONNX are not in use, so hone will not read ONNX models")
  target_sources(hone_onnx PRIVATE frontends/onnx/absent.cc)
  return()
endif()

include(cmake/libonnx.cmake)
file(GLOB onnx_sources CONFIGURE_DEPENDS frontends/onnx/*.cc)
list(FILTER onnx_sources EXCLUDE REGEX "/absent.cc$")
target_sources(hone_onnx PRIVATE ${onnx_sources})
target_link_libraries(hone_onnx PRIVATE hone_libonnx)
