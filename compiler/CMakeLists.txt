policyc_component(compiler USES base LINKS dep::idn2 dep::json dep::re2 dep::seccomp dep::toml)

include("${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
policyc_embed(policyc_compiler "${CMAKE_CURRENT_SOURCE_DIR}/data" built_in_files.inc)

# policyc_generate(TOOL SOURCES file... [INPUTS file...]): builds cmake/TOOL.cpp with those of the compiler's sources,
# and adds the file that it writes. The sources are compiled once, for both.
function(policyc_generate tool)
  cmake_parse_arguments(ARG "" "" "SOURCES;INPUTS" ${ARGN})
  add_library(${tool}_objects OBJECT ${ARG_SOURCES})
  add_executable(${tool} "${PROJECT_SOURCE_DIR}/cmake/${tool}.cpp" $<TARGET_OBJECTS:${tool}_objects>)
  foreach(target ${tool} ${tool}_objects)
    target_include_directories(${target} PRIVATE "${PROJECT_BINARY_DIR}/include/compiler")
    target_compile_options(${target} PRIVATE ${POLICYC_WARNINGS})
    target_link_libraries(${target} PRIVATE policyc_base dep::idn2 dep::json dep::seccomp dep::toml)
  endforeach()
  list(TRANSFORM ARG_INPUTS PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  add_custom_command(OUTPUT ${tool}_output.cpp COMMAND ${tool} ${tool}_output.cpp ${ARG_INPUTS}
    DEPENDS ${tool} ${ARG_INPUTS})
  target_sources(policyc_compiler PRIVATE ${tool}_output.cpp $<TARGET_OBJECTS:${tool}_objects>)
  get_target_property(sources policyc_compiler SOURCES)
  list(TRANSFORM ARG_SOURCES PREPEND "${CMAKE_CURRENT_SOURCE_DIR}/")
  list(REMOVE_ITEM sources ${ARG_SOURCES})
  set_target_properties(policyc_compiler PROPERTIES SOURCES "${sources}")
endfunction()

# The seccomp filters for policies with no `syscalls` keys are compiled now, by the code that compiles the others.
policyc_generate(embed_filters
  SOURCES targets/seccomp_compile.cpp targets/syscall_cases.cpp targets/syscall_groups.cpp targets/syscall_table.cpp)
policyc_generate(embed_documents
  SOURCES sources/document.cpp sources/json_document.cpp sources/source_text.cpp sources/toml_document.cpp
  INPUTS data/defaults.toml data/protected.toml)
