# HONE_SANITIZE is what -fsanitize takes. Any finding ends the program, and so fails its test.
if(NOT HONE_SANITIZE)
  return()
endif()

add_compile_options(-fsanitize=${HONE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1 -O1)
add_compile_options(-Wno-deprecated-declarations)  # Late clangs warn of what libstdc++ 12 itself calls.
add_compile_definitions(_GLIBCXX_ASSERTIONS HONE_SANITIZED)
add_link_options(-fsanitize=${HONE_SANITIZE})

# Instrumented code is slow to compile. So the kernels are built only as portable code,
# and for the best instruction set of this machine.
file(STRINGS /proc/cpuinfo has_avx512 REGEX "avx512vl" LIMIT_COUNT 1)
if(has_avx512)
  add_compile_definitions(HONE_VECTOR_TARGETS=HWY_AVX3)
else()
  add_compile_definitions("HONE_VECTOR_TARGETS=(HWY_AVX2|HWY_NEON)")
endif()

# With every check inline, the unrolled kernels take twenty times as long to compile. They keep the checks of memory and
# of arithmetic; a finding of the second kind stops the program with SIGILL.
set(kernel_sanitizer_options -g0 -U_GLIBCXX_ASSERTIONS)
if(HONE_SANITIZE MATCHES address AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND kernel_sanitizer_options -fsanitize-address-outline-instrumentation -fno-sanitize-address-use-after-scope)
endif()
if(HONE_SANITIZE MATCHES undefined AND CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  list(APPEND kernel_sanitizer_options -fno-sanitize=undefined
       -fsanitize=signed-integer-overflow,shift,integer-divide-by-zero,bounds -fsanitize-trap=undefined)
endif()
