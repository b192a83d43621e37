file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(policyc ${sources})
target_include_directories(policyc PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_definitions(policyc PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
target_compile_options(policyc PRIVATE ${POLICYC_WARNINGS})
target_link_libraries(policyc PRIVATE policyc_hooks policyc_runtime dep::cli11)

# The sanitizers need the dynamic loader.
if(NOT POLICYC_SANITIZE)
  target_link_options(policyc PRIVATE -static-pie)

  # Packed relocations save page faults at every start. Older C libraries would link them, and then crash.
  include(CheckCSourceRuns)
  set(CMAKE_REQUIRED_FLAGS -fPIE)
  set(CMAKE_REQUIRED_LINK_OPTIONS -static-pie -Wl,--fatal-warnings,-z,pack-relative-relocs)
  check_c_source_runs("int zero; int *volatile to = &zero; int main(void) { return *to; }" POLICYC_PACKED_RELOCATIONS)
  if(POLICYC_PACKED_RELOCATIONS)
    target_link_options(policyc PRIVATE LINKER:-z,pack-relative-relocs)
  endif()

  # This steps in before the C library starts, so it is used only with the linker and processor that it is tested on.
  execute_process(COMMAND "${CMAKE_CXX_COMPILER}" -Wl,--version OUTPUT_VARIABLE linker ERROR_QUIET)
  if(POLICYC_PACKED_RELOCATIONS AND CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64" AND linker MATCHES "^GNU ld"
      AND NOT CMAKE_EXE_LINKER_FLAGS MATCHES "-fuse-ld")
    target_sources(policyc PRIVATE late_relocation.c)
    set_source_files_properties(late_relocation.c PROPERTIES COMPILE_OPTIONS -fno-stack-protector)
    target_link_options(policyc PRIVATE LINKER:--wrap=__libc_start_main,--wrap=OPENSSL_cpuid_setup)
    foreach(script late_relocation.ld start_up_order.ld)
      target_link_options(policyc PRIVATE "LINKER:--script=${CMAKE_CURRENT_SOURCE_DIR}/${script}")
      set_property(TARGET policyc APPEND PROPERTY LINK_DEPENDS "${CMAKE_CURRENT_SOURCE_DIR}/${script}")
    endforeach()
  endif()
endif()

install(TARGETS policyc)

# Part of the target itself, so that building it alone leaves everything that `cmake --install` needs.
set(manuals "${PROJECT_BINARY_DIR}/manuals")
add_custom_command(TARGET policyc POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E make_directory "${manuals}"
  COMMAND policyc manual > "${manuals}/policyc.1"
  COMMAND policyc completion bash > "${manuals}/policyc.bash"
  COMMAND policyc completion zsh > "${manuals}/policyc.zsh"
  COMMAND policyc completion fish > "${manuals}/policyc.fish"
  VERBATIM)
