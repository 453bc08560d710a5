# The provider for ONNX Runtime. It needs that runtime's headers, and links nothing of it.
find_path(HONE_ONNXRUNTIME_INCLUDE onnxruntime_ep_c_api.h
          HINTS ${PROJECT_SOURCE_DIR}/build/onnxruntime/include/onnxruntime/core/session)
if(NOT HONE_ONNXRUNTIME_INCLUDE)
  return()
endif()

file(GLOB provider_sources CONFIGURE_DEPENDS frontends/onnxruntime/*.cc)
add_library(hone_onnxruntime MODULE ${provider_sources})
target_include_directories(hone_onnxruntime SYSTEM PRIVATE ${HONE_ONNXRUNTIME_INCLUDE})
target_link_libraries(hone_onnxruntime PRIVATE hone_plan hone_translate)
# It is never unloaded, as it has handlers for fork() and values of each thread.
target_link_options(hone_onnxruntime PRIVATE -Wl,-z,nodelete
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/frontends/onnxruntime/exports.map)
