# Parts of the tests, for builds in which all of them would cost too much or cannot run.
set(support support/conformance.cc support/fenced_run.cc support/planted.cc support/random_problems.cc)
if(HONE_TESTS STREQUAL kernels)
  set(program hone_kernel_tests)
  add_executable(${program} ${support} support/reshaping.cc backends/attention_test.cc backends/conformance_test.cc
                 backends/denormals_test.cc backends/paired_test.cc backends/partition_test.cc
                 backends/rounding_test.cc backends/threads_test.cc)
else()
  set(program hone_thread_tests)
  add_executable(${program} ${support} api/c_api_test.cc api/reshape_api_test.cc api/threads_test.cc backends/threads_test.cc
                 store/store_test.cc ${api_sources})
endif()
target_include_directories(${program} PRIVATE .)
target_compile_options(${program} PRIVATE -O0)
target_link_libraries(${program} PRIVATE hone_plan GTest::gmock_main)
