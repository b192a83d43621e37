# The targets are ordinary functions. Every build replays their kept inputs as tests, and a build that is instrumented
# for libFuzzer (scripts/fuzz) also makes a fuzzer of each.
string(FIND "${POLICYC_SANITIZE}" fuzzer-no-link instrumented)
if(instrumented GREATER -1)
  add_compile_options(-O1)
  set(CMAKE_UNITY_BUILD OFF)  # So that an edit to one target rebuilds only that.
endif()

# The language server is part of the executable, so it is compiled again.
file(GLOB lsp_sources CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/cli/lsp/*.cpp")
add_library(fuzz_lsp_server STATIC ${lsp_sources} "${PROJECT_SOURCE_DIR}/cli/find_places.cpp")
target_include_directories(fuzz_lsp_server PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_definitions(fuzz_lsp_server PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
target_link_libraries(fuzz_lsp_server PUBLIC policyc_compiler)

file(GLOB target_sources CONFIGURE_DEPENDS targets/*.cpp)
add_library(fuzz_targets STATIC ${target_sources} fuzz.cpp stage.cpp stored_state.cpp ../support/fake_files.cpp)
target_link_libraries(fuzz_targets PUBLIC fuzz_lsp_server policyc_hooks policyc_runtime)
# See stage.cpp, which has to be linked even into a target that does not call it.
target_link_options(fuzz_targets INTERFACE LINKER:--wrap=_ZN7policyc4diskEv,--wrap=fsync,--undefined=__wrap_fsync)

add_executable(fuzz_replay replay.cpp stretch.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

foreach(source IN LISTS target_sources)
  get_filename_component(name "${source}" NAME_WE)
  add_test(NAME "fuzz: the kept inputs of ${name} break no property"
    COMMAND fuzz_replay ${name} "${CMAKE_CURRENT_SOURCE_DIR}/inputs/${name}")
  set_tests_properties("fuzz: the kept inputs of ${name} break no property" PROPERTIES LABELS fuzz TIMEOUT 300)
  if(instrumented GREATER -1)
    add_executable(fuzz_${name} fuzzer.cpp)
    target_compile_definitions(fuzz_${name} PRIVATE POLICYC_FUZZ_TARGET=fuzz_${name})
    target_link_libraries(fuzz_${name} PRIVATE fuzz_targets)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endif()
endforeach()
