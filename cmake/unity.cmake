# Each part is compiled as one file, in half the time. -DHONE_UNITY=OFF makes builds after a small change quicker.
# So a part's files may not use one private name for two things, but for these, each of which has its own `space` and
# `cost`, or its own format's words, or is compiled once for each instruction set, or has a stand-in in absent.cc.
set(CMAKE_UNITY_BUILD ${HONE_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
file(GLOB compiled_alone CONFIGURE_DEPENDS src/backends/cpu/microkernels/*.cc src/backends/cpu/engines/winograd/winograd.cc
     src/backends/cpu/engines/depthwise/depthwise.cc src/backends/gpu/engines/*.cc src/backends/cuda/*/*_engine.cc
     src/plan/graph/*.cc src/backends/cuda/cuda_device.cc tools/formats/lists/cutlass_profiler.cc tools/formats/lists/miopen.cc)
set_source_files_properties(${compiled_alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
