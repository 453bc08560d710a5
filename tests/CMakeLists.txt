find_package(GTest REQUIRED)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *.cc)
list(FILTER test_sources EXCLUDE REGEX "/api/")
file(GLOB api_test_sources CONFIGURE_DEPENDS api/*.cc)

add_executable(hone_tests ${test_sources})
target_link_libraries(hone_tests PRIVATE hone_plan hone_formats)
# These see only what users see: the public headers and the shared library.
add_executable(hone_api_tests ${api_test_sources})
target_link_libraries(hone_api_tests PRIVATE hone)

foreach(target hone_tests hone_api_tests)
  target_include_directories(${target} PRIVATE .)
  target_compile_options(${target} PRIVATE -O0 -Wall -Wextra)  # The time goes into the library, not into the tests.
  target_link_libraries(${target} PRIVATE GTest::gmock_main)
endforeach()

foreach(example first.cc product.c)
  get_filename_component(name ${example} NAME_WE)
  add_executable(example_${name} ${PROJECT_SOURCE_DIR}/examples/${example})
  target_link_libraries(example_${name} PRIVATE hone)
endforeach()
