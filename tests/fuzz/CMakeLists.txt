# A libFuzzer program for each parser. scripts/fuzz runs them. JSON and protobuf are left to their libraries.

# Only the parts that parse are instrumented, and not their arithmetic, as the tests share these objects. The stack's
# depth is not traced: a module that is loaded at run time would not find its variable.
set(src ${PROJECT_SOURCE_DIR}/src)
if(HONE_SANITIZE)
  foreach(part hone_base hone_graph hone_ops hone_partition hone_translate hone_formats hone_expression hone_store)
    target_compile_options(${part} PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  endforeach()
  file(GLOB listing_sources ${src}/verify/listing/*_key.cc)
  set_property(SOURCE ${listing_sources} DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY
               COMPILE_OPTIONS -fsanitize=fuzzer-no-link -fno-sanitize-coverage=stack-depth)
  file(GLOB arithmetic ${src}/ops/*_sums.cc ${src}/ops/*/*reference.cc ${src}/ops/*/shape.cc)
  set_property(SOURCE ${arithmetic} ${src}/ops/tensors.cc ${src}/ops/problem.cc ${src}/ops/operation.cc
               DIRECTORY ${PROJECT_SOURCE_DIR} APPEND PROPERTY
               COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()

add_custom_target(fuzzers)

function(hone_fuzzer name part)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${name}.cc ${ARGN})
  target_compile_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzz_${name} PRIVATE ${part})
  add_dependencies(fuzzers fuzz_${name})
endfunction()

hone_fuzzer(problem hone_ops)
hone_fuzzer(graph hone_plan)
hone_fuzzer(onnx "hone_plan;hone_translate")
hone_fuzzer(options hone_ops ${src}/plan/options.cc)  # Its own part would bring every back end.
hone_fuzzer(lists hone_formats)
hone_fuzzer(listing hone_verify)
hone_fuzzer(expression hone_expression)
hone_fuzzer(npy hone_formats)
hone_fuzzer(local_sizes hone_store)
hone_fuzzer(export hone_store)
