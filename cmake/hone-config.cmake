# find_package(hone) gives the target hone::hone. The public headers need no other package.
# If the provider for ONNX Runtime was built, its path is $<TARGET_FILE:hone::onnxruntime>.
include("${CMAKE_CURRENT_LIST_DIR}/hone-targets.cmake")
