# CPack runs this on the staged files: it adds the linked libraries' notices, and gives the .deb Debian's layout.

set(share "${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share")
cmake_path(NORMAL_PATH share)
set(doc "${share}/doc/policyc")

file(WRITE "${doc}/copyright" "policyc: Copyright the policyc authors, under the Apache License 2.0. Its text is in LICENSE
beside this file, and on Debian in /usr/share/common-licenses/Apache-2.0.

The executable is linked statically. docs/licences.md lists the libraries in it,
and says how to relink it with other versions of those under the LGPL. Their
copyright notices and licences are in third-party/.
")

file(MAKE_DIRECTORY "${doc}/third-party")
foreach(folder IN LISTS CPACK_POLICYC_FETCHED_SOURCES)
  string(REGEX REPLACE ".*/([^/]+)/package$" "\\1" name "${folder}")
  file(COPY_FILE "${folder}/LICENSE" "${doc}/third-party/${name}")
  file(GLOB_RECURSE unicode "${folder}/vendor/LICENSE")
  if(unicode)
    file(COPY_FILE "${unicode}" "${doc}/third-party/${name}-unicode")
  endif()
endforeach()
# Only some builds link Abseil.
set(libraries libc6-dev libstdc++6 libseccomp-dev libidn2-dev libunistring-dev libboost1.*[0-9]-dev libc-ares-dev
  libssl-dev libre2-dev libmd-dev libtomlplusplus-dev nlohmann-json3-dev libcli11-dev)
foreach(library IN LISTS libraries ITEMS libabsl-dev)
  file(GLOB notices "/usr/share/doc/${library}/copyright")
  list(FIND libraries "${library}" required)
  if(NOT notices AND required GREATER -1)
    message(WARNING "The licence of ${library} is not on this machine. Add it before you distribute the package.")
  endif()
  foreach(notice IN LISTS notices)
    string(REGEX REPLACE ".*/([^/]+)/copyright$" "\\1" name "${notice}")
    file(COPY_FILE "${notice}" "${doc}/third-party/${name}")
  endforeach()
endforeach()
# Debian's notices refer to these, which a machine that takes the tarball may lack.
file(GLOB texts /usr/share/common-licenses/*GPL-[23]*)
if(texts AND NOT CPACK_GENERATOR STREQUAL "DEB")
  file(COPY ${texts} DESTINATION "${doc}/third-party")
endif()

if(CPACK_GENERATOR STREQUAL "DEB")
  execute_process(COMMAND gzip -9n "${share}/man/man1/policyc.1" COMMAND_ERROR_IS_FATAL ANY)
  file(RENAME "${share}/zsh/site-functions" "${share}/zsh/vendor-completions")
endif()
# Whatever the umask is.
execute_process(COMMAND chmod -R u=rwX,go=rX "${CPACK_TEMPORARY_DIRECTORY}" COMMAND_ERROR_IS_FATAL ANY)
