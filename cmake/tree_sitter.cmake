# dep::tree_sitter: tree-sitter and its bash grammar, built from their npm packages. Distributions' versions are too
# old for the grammar. Each archive is fetched once into the cache folder, and must match its hash.

set(POLICYC_SOURCE_CACHE "${PROJECT_SOURCE_DIR}/.cache/sources" CACHE PATH "Where fetched source archives are kept")

# policyc_npm_source(NAME VERSION SHA256 PATTERN...): unpacks the matching files, and sets NAME_DIR to their folder.
function(policyc_npm_source name version sha256)
  set(archive "${POLICYC_SOURCE_CACHE}/${name}-${version}.tgz")
  set(folder "${PROJECT_BINARY_DIR}/sources/${name}-${version}")
  set(${name}_DIR "${folder}/package" PARENT_SCOPE)
  if(EXISTS "${folder}/${sha256}")
    return()
  endif()

  if(NOT EXISTS "${archive}")
    file(MAKE_DIRECTORY "${POLICYC_SOURCE_CACHE}")
    execute_process(COMMAND npm pack ${name}@${version} --ignore-scripts --loglevel=error
      WORKING_DIRECTORY "${POLICYC_SOURCE_CACHE}" RESULT_VARIABLE status OUTPUT_QUIET)
    if(NOT status EQUAL 0)
      message(FATAL_ERROR "`npm pack ${name}@${version}` failed (${status}). Run scripts/setup if npm is missing. "
        "To build offline, put the archive at ${archive}.")
    endif()
  endif()
  file(SHA256 "${archive}" found)
  if(NOT found STREQUAL sha256)
    message(FATAL_ERROR "${archive} has the SHA-256 ${found}, not ${sha256}. Remove it to fetch it again.")
  endif()
  list(TRANSFORM ARGN PREPEND package/)
  file(ARCHIVE_EXTRACT INPUT "${archive}" DESTINATION "${folder}" PATTERNS package/LICENSE ${ARGN})
  file(TOUCH "${folder}/${sha256}")
endfunction()

policyc_npm_source(tree-sitter 0.25.1 07aeba8dd71630e7e72b2d4ca3bd2680c3471824100cc5ebff44e78a6ed0b6d3 vendor/*)
policyc_npm_source(tree-sitter-bash 0.25.1 d4b2819508ea97cb8953fff7e304a610d443007bd395c8f03a15de9a8ae4a6f9 src/*)

set(tree_sitter_lib "${tree-sitter_DIR}/vendor/tree-sitter/lib")
add_library(tree_sitter STATIC EXCLUDE_FROM_ALL
  "${tree_sitter_lib}/src/lib.c" "${tree-sitter-bash_DIR}/src/parser.c" "${tree-sitter-bash_DIR}/src/scanner.c")
target_include_directories(tree_sitter SYSTEM PUBLIC "${tree_sitter_lib}/include" PRIVATE "${tree_sitter_lib}/src")
set_target_properties(tree_sitter PROPERTIES UNITY_BUILD OFF)
add_library(dep::tree_sitter ALIAS tree_sitter)
