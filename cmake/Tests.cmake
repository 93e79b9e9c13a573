# The tests, found by their place:
#   tests/runtime/X/*.c, tests/bindings/X/*.c   the Criterion suite runtime_X or bindings_X
#   tests/support/*.c                           helpers for any suite
#   tests/lua/X_test.lua, X_test.sh             the test lua_X, run from the top of the checkout
#   tests/shell/test_X.py                       the test shell_X
#   tests/fuzz/X.c                              the libFuzzer target fuzz_X

add_custom_target(tests)
if(TARGET sparkl)
  add_dependencies(tests sparkl)
endif()

function(sparkl_add_test name)
  add_test(NAME ${name} COMMAND ${ARGN} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # Criterion passes a test whose process is found to leak on exit, so the sanitizers' reports are looked for.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "SPARKL=${PROJECT_BINARY_DIR}/sparkl"
    FAIL_REGULAR_EXPRESSION "SUMMARY: [A-Za-z]+Sanitizer;Tested: 0 ")
endfunction()

function(sparkl_add_test_program name layer)
  add_executable(${name} EXCLUDE_FROM_ALL ${ARGN})
  add_dependencies(tests ${name})
  target_include_directories(${name} PRIVATE tests)
  target_link_libraries(${name} PRIVATE sparkl_${layer})
  if(layer STREQUAL "bindings")
    target_link_libraries(${name} PRIVATE PkgConfig::LUA)
    add_dependencies(${name} sparkl_bindings ${jit_target})
  endif()
endfunction()

pkg_check_modules(CRITERION IMPORTED_TARGET criterion)
if(CRITERION_FOUND)
  sparkl_sources(support_sources tests/support/*.c)
  if(support_sources)
    add_library(test_support STATIC EXCLUDE_FROM_ALL ${support_sources})
    target_include_directories(test_support PRIVATE tests
      $<TARGET_PROPERTY:sparkl_bindings,INTERFACE_INCLUDE_DIRECTORIES>)
    target_link_libraries(test_support PUBLIC sparkl_runtime PkgConfig::CRITERION)
    set(support test_support)
  endif()
  foreach(layer runtime bindings)
    file(GLOB folders CONFIGURE_DEPENDS tests/${layer}/*)
    foreach(folder ${folders})
      sparkl_sources(suite_sources ${folder}/*.c)
      if(NOT TARGET sparkl_jit)
        list(FILTER suite_sources EXCLUDE REGEX "/compiler/llvm/")
      endif()
      if(suite_sources)
        get_filename_component(part ${folder} NAME)
        sparkl_add_test_program(${layer}_${part} ${layer} ${suite_sources})
        target_link_libraries(${layer}_${part} PRIVATE ${support} sparkl_${layer} PkgConfig::CRITERION)
        # Criterion finds the tests by their section, to which nothing refers.
        target_link_options(${layer}_${part} PRIVATE LINKER:--no-gc-sections)
        sparkl_add_test(${layer}_${part} ${layer}_${part})
      endif()
    endforeach()
  endforeach()
endif()

# The test for leaks would count what malloc keeps in its thread cache as in use.
if(TARGET bindings_embed)
  set_property(TEST bindings_embed APPEND PROPERTY ENVIRONMENT GLIBC_TUNABLES=glibc.malloc.tcache_count=0)
endif()

if(TARGET bindings_compiler AND TARGET sparkl_jit)
  target_link_libraries(bindings_compiler PRIVATE sparkl_llvm ${LLVM_SHARED})
endif()

file(GLOB scripts CONFIGURE_DEPENDS tests/lua/*_test.lua tests/lua/*_test.sh)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/(.*)_test\\.[a-z]+$" "lua_\\1" name ${script})
  if(script MATCHES "\\.lua$")
    sparkl_add_test(${name} ${PROJECT_BINARY_DIR}/sparkl ${script})
  else()
    sparkl_add_test(${name} bash ${script})
  endif()
endforeach()

file(GLOB scripts CONFIGURE_DEPENDS tests/shell/test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/test_(.*)\\.py$" "\\1" name ${script})
  sparkl_add_test(shell_${name} /usr/bin/python3 -B -m unittest discover -s tests/shell -p test_${name}.py)
endforeach()

function(sparkl_add_host name source)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE sparkl::sparkl)
  add_dependencies(tests ${name})
endfunction()

sparkl_add_host(bench_host tests/bench/host.c)
sparkl_add_host(example_installed tests/embed/host/host.c) # so that the linter knows its flags
sparkl_add_host(example_wordcount bindings/embed/examples/wordcount.c)
sparkl_add_host(example_packets bindings/embed/examples/packets.c)
sparkl_add_host(host_threads tests/embed/threads.c)
sparkl_add_test(host_threads host_threads)
sparkl_add_test(hosts ${PROJECT_BINARY_DIR}/sparkl tests/embed/hosts_test.lua)
sparkl_add_test(install bash tests/embed/install.sh)
set_tests_properties(install PROPERTIES COST 1000) # the longest, so it starts first

if(SPARKL_FUZZ)
  add_custom_target(fuzzers)
  file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/*.c)
  foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    sparkl_add_test_program(fuzz_${name} bindings ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers fuzz_${name})
  endforeach()
endif()

# The interpreter with fault points: see tests/faults/faults.c.
if(TARGET sparkl)
  add_executable(sparkl-faulty EXCLUDE_FROM_ALL $<TARGET_PROPERTY:sparkl,SOURCES> tests/faults/faults.c)
  add_dependencies(tests sparkl-faulty)
  target_link_libraries(sparkl-faulty PRIVATE $<TARGET_PROPERTY:sparkl,LINK_LIBRARIES>)
  foreach(call remove malloc calloc realloc open read pread write pwrite fsync rename renameat2 mkdir)
    target_link_options(sparkl-faulty PRIVATE LINKER:--wrap=${call})
  endforeach()
  sparkl_add_test(faults ${PROJECT_BINARY_DIR}/sparkl-faulty tests/faults/sweep.lua)
endif()
