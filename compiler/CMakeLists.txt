policyc_component(compiler USES base LINKS dep::idn2 dep::json dep::re2 dep::seccomp dep::toml)

include("${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
policyc_embed(policyc_compiler "${CMAKE_CURRENT_SOURCE_DIR}/data" built_in_files.inc)

# The seccomp filters for policies with no `syscalls` keys are compiled now, by the code that compiles the others.
add_executable(embed_filters "${PROJECT_SOURCE_DIR}/cmake/embed_filters.cpp"
  targets/seccomp_compile.cpp targets/syscall_cases.cpp targets/syscall_groups.cpp targets/syscall_table.cpp)
target_include_directories(embed_filters PRIVATE "${PROJECT_BINARY_DIR}/include/compiler")
target_compile_options(embed_filters PRIVATE ${POLICYC_WARNINGS})
target_link_libraries(embed_filters PRIVATE policyc_base dep::seccomp)
add_custom_command(OUTPUT embedded_filters.cpp COMMAND embed_filters embedded_filters.cpp DEPENDS embed_filters)
target_sources(policyc_compiler PRIVATE embedded_filters.cpp)
