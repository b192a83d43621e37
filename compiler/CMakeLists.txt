policyc_component(compiler USES base LINKS dep::idn2 dep::json dep::re2 dep::seccomp dep::toml)

include("${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
policyc_embed(policyc_compiler "${CMAKE_CURRENT_SOURCE_DIR}/data" built_in_files.inc)
