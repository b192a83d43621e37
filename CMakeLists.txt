cmake_minimum_required(VERSION 3.22)
project(policyc VERSION 0.1.0 DESCRIPTION "A sandbox for AI coding agents" LANGUAGES C CXX)

option(POLICYC_TESTS "Build the tests and benchmarks" ON)
option(POLICYC_UNITY "Compile sources in batches: faster from scratch, slower after one edit" ON)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/dependencies.cmake)
include(cmake/tree_sitter.cmake)
include(cmake/components.cmake)

add_subdirectory(base)
add_subdirectory(compiler)
add_subdirectory(state)
add_subdirectory(hooks)
add_subdirectory(runtime)
add_subdirectory(cli)

if(POLICYC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

include(cmake/install.cmake)
include(cmake/lint.cmake)
