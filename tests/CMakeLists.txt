find_package(Catch2 REQUIRED)
include(Catch)

# Test code gains nothing from the optimiser, and takes several times as long to compile with it.
add_compile_options(-O0 -U_FORTIFY_SOURCE ${POLICYC_WARNINGS})

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(test_support STATIC ${support_sources})
# The first has a main(), and the second draws it in. The benchmarks use neither.
set_source_files_properties(support/catch.cpp support/storm.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(test_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(test_support PUBLIC policyc_base Catch2::Catch2)
target_compile_definitions(test_support PRIVATE
  POLICYC_SOURCE_DIR="${PROJECT_SOURCE_DIR}" POLICYC_BINARY_DIR="${PROJECT_BINARY_DIR}")

# policyc_test_suite(NAME library...): the program NAME_tests, from the sources in the folder NAME.
function(policyc_test_suite name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_executable(${name}_tests ${sources})
  target_link_libraries(${name}_tests PRIVATE test_support ${ARGN})
  catch_discover_tests(${name}_tests TEST_PREFIX "${name}: "
    PROPERTIES LABELS ${name} SKIP_REGULAR_EXPRESSION "SKIPPED HERE:" TIMEOUT 300)
endfunction()

# Unit tests call the libraries, and need no namespaces. End-to-end tests drive the executable on the real kernel.
policyc_test_suite(unit policyc_hooks policyc_runtime)
policyc_test_suite(e2e policyc_hooks policyc_runtime dep::json)
add_dependencies(e2e_tests policyc)
# The same tests again, where `auto` has to pick the `supervisor` engine, and then `namespaces`. Tests tagged [once] name
# their engine, or are slow and prove nothing about one. Catch2 wants the arguments to differ.
catch_discover_tests(e2e_tests TEST_PREFIX "no-userns: " TEST_LIST no_userns_tests TEST_SPEC "~[once]" EXTRA_ARGS --abortx 100
  PROPERTIES LABELS no-userns ENVIRONMENT POLICYC_TEST_WITHOUT=container SKIP_REGULAR_EXPRESSION "SKIPPED HERE:" TIMEOUT 300)
catch_discover_tests(e2e_tests TEST_PREFIX "no-listener: " TEST_LIST no_listener_tests TEST_SPEC "~[once]" EXTRA_ARGS --abortx 101
  PROPERTIES LABELS no-listener ENVIRONMENT POLICYC_TEST_WITHOUT=listener SKIP_REGULAR_EXPRESSION "SKIPPED HERE:" TIMEOUT 300)

# Small programs that the end-to-end tests run inside the sandbox, one for each source file.
file(GLOB program_sources CONFIGURE_DEPENDS programs/*.cpp)
foreach(source IN LISTS program_sources)
  get_filename_component(program "${source}" NAME_WE)
  add_executable(${program} "${source}")
  target_link_options(${program} PRIVATE -static -pthread)
  set_target_properties(${program} PROPERTIES UNSANITIZED ON)
  add_dependencies(e2e_tests ${program})
endforeach()

# What the executable needs to run under a sanitizer. See docs/testing.md.
add_library(sanitizer_support OBJECT EXCLUDE_FROM_ALL sanitizers/clone.cpp sanitizers/reports.cpp)
set_target_properties(sanitizer_support PROPERTIES UNSANITIZED ON)
# With none of it inlined, it would call the instrumented copies of the library's templates.
target_compile_options(sanitizer_support PRIVATE -O2)
target_link_options(sanitizer_support INTERFACE LINKER:--wrap=clone)
if(POLICYC_SANITIZE)
  target_link_libraries(policyc PRIVATE sanitizer_support)
  # The end-to-end tests that run threaded classes within the test's own process.
  add_executable(thread_tests EXCLUDE_FROM_ALL e2e/proxy_test.cpp e2e/threaded_classes_test.cpp)
  target_link_libraries(thread_tests PRIVATE test_support policyc_runtime)
endif()

# These two are run by scripts/test-slow and scripts/bench, not by CTest.
file(GLOB slow_sources CONFIGURE_DEPENDS slow/*.cpp)
add_executable(slow_tests EXCLUDE_FROM_ALL ${slow_sources})
target_link_libraries(slow_tests PRIVATE test_support)
file(GLOB bench_sources CONFIGURE_DEPENDS bench/*.cpp)
add_executable(benchmarks EXCLUDE_FROM_ALL ${bench_sources})
target_link_libraries(benchmarks PRIVATE test_support)

if(EXISTS "${CMAKE_CURRENT_SOURCE_DIR}/fuzz/CMakeLists.txt")
  add_subdirectory(fuzz)
endif()
