cmake_minimum_required(VERSION 3.25)
project(hone VERSION 0.1.0 LANGUAGES C CXX)

option(HONE_TESTS "Build the tests and the examples" OFF)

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

find_library(CPUINFO_LIBRARY cpuinfo REQUIRED)  # Debian 12's CMake package for it names files that are not there.
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

add_library(hone_settings INTERFACE)
target_include_directories(hone_settings INTERFACE include src)
target_compile_options(hone_settings INTERFACE -Wall -Wextra -Wshadow -Wno-psabi)
target_compile_definitions(hone_settings INTERFACE HONE_VERSION="${PROJECT_VERSION}")

include(cmake/hone_part.cmake)
hone_part(problem src/problem fmt::fmt)
hone_part(engine src/engine hone_problem)
hone_part(cpu src/backends/cpu hone_engine hwy::hwy ${CPUINFO_LIBRARY} Threads::Threads)
hone_part(vendors src/backends/onednn hone_engine ${CMAKE_DL_LIBS})
hone_part(verify src/verify hone_engine ZLIB::ZLIB)
hone_part(measure src/measure hone_verify)
hone_part(search src/search hone_measure)
hone_part(store src/store hone_measure SQLite::SQLite3)
hone_part(plan src/plan hone_search hone_store hone_cpu hone_vendors)
hone_part(formats src/formats hone_search)

# Kernels are compiled for SSE4, AVX2, AVX-512 and NEON, and for any processor. Their vectors have a fixed length.
target_compile_options(hone_cpu PRIVATE -include ${PROJECT_SOURCE_DIR}/src/backends/cpu/simd/targets.h)
# The tiles need every vector register; left to itself, GCC parks pairs of integers in one.
file(GLOB simd_sources CONFIGURE_DEPENDS src/backends/cpu/simd/*.cc)
set_source_files_properties(${simd_sources} PROPERTIES COMPILE_OPTIONS -fno-tree-vectorize)

file(GLOB api_sources CONFIGURE_DEPENDS src/api/*.cc)
add_library(hone SHARED ${api_sources})
target_include_directories(hone PUBLIC include)
target_link_libraries(hone PRIVATE hone_plan "$<LINK_LIBRARY:WHOLE_ARCHIVE,hone_formats>")
target_link_options(hone PRIVATE -Wl,--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map -Wl,--no-undefined)
set_target_properties(hone PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

include(cmake/onednn.cmake)

# The command line links the parts themselves, so the library need export nothing for its sake.
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cc)
add_executable(hone_cli ${cli_sources})
target_compile_options(hone_cli PRIVATE -O1)  # Nothing here is hot, and its libraries are slow to compile.
target_link_libraries(hone_cli PRIVATE hone_plan hone_formats CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(hone_cli PROPERTIES OUTPUT_NAME hone)

if(HONE_TESTS)
  add_subdirectory(tests)
endif()

add_executable(hone_overheads EXCLUDE_FROM_ALL bench/overheads.cc)
target_link_libraries(hone_overheads PRIVATE hone)
