# The optional oneDNN module. HONE_ONEDNN_ROOT may name the prefix of a oneDNN 3 that was built with OpenMP.
find_path(ONEDNN_INCLUDE oneapi/dnnl/dnnl_version.h HINTS ${HONE_ONEDNN_ROOT}/include NO_CACHE)
find_library(ONEDNN_LIBRARY dnnl HINTS ${HONE_ONEDNN_ROOT}/lib NO_CACHE)
find_package(OpenMP QUIET COMPONENTS CXX)
if(ONEDNN_INCLUDE)
  file(STRINGS ${ONEDNN_INCLUDE}/oneapi/dnnl/dnnl_version.h is_version_3 REGEX "define DNNL_VERSION_MAJOR +3")
endif()
if(NOT is_version_3 OR NOT ONEDNN_LIBRARY OR NOT OpenMP_CXX_FOUND)
  message(STATUS "oneDNN 3 was not found, so the onednn engine will be absent")
  return()
endif()

file(GLOB onednn_module_sources CONFIGURE_DEPENDS src/backends/onednn/module/*.cc)
add_library(hone_onednn MODULE ${onednn_module_sources})
target_include_directories(hone_onednn SYSTEM PRIVATE ${ONEDNN_INCLUDE})
target_link_libraries(hone_onednn PRIVATE hone_settings ${ONEDNN_LIBRARY})
# By its flag and not its path, so that the module gets the OpenMP runtime that lies beside oneDNN.
target_compile_options(hone_onednn PRIVATE ${OpenMP_CXX_FLAGS})
target_link_options(hone_onednn PRIVATE ${OpenMP_CXX_FLAGS})
