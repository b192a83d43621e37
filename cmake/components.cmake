# policyc_component(NAME [USES component...] [LINKS library...])
#
# Makes the library policyc_NAME from every source file below the current folder. A component can include only its own
# headers and those of what it USES, so a wrong-way dependency fails to compile.
function(policyc_component name)
  cmake_parse_arguments(ARG "" "" "USES;LINKS" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(policyc_${name} STATIC ${sources})

  set(view "${PROJECT_BINARY_DIR}/include/${name}")
  file(MAKE_DIRECTORY "${view}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}" "${view}/${name}" SYMBOLIC)
  target_include_directories(policyc_${name} PUBLIC "${view}")

  list(TRANSFORM ARG_USES PREPEND policyc_)
  target_link_libraries(policyc_${name} PUBLIC ${ARG_USES} ${ARG_LINKS})
  target_compile_options(policyc_${name} PRIVATE ${POLICYC_WARNINGS})
endfunction()
