# The .deb and the tarball. `cmake --build build --target packages` leaves them in build/packages.

set(CPACK_GENERATOR TGZ)
find_program(POLICYC_DPKG dpkg)
if(POLICYC_DPKG)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_DIRECTORY "${PROJECT_BINARY_DIR}/packages")
set(CPACK_PACKAGE_FILE_NAME "policyc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR}")
set(CPACK_PACKAGE_VENDOR policyc)
set(CPACK_PACKAGE_CONTACT "policyc <policyc@policyc.invalid>" CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "sandbox for AI coding agents")
set(CPACK_PACKAGE_CHECKSUM SHA256)
set(CPACK_STRIP_FILES ON)
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS
  OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "A command, and everything that it starts, can write only to the workspace,
cannot read credentials, cannot change any agent's settings, and reaches only
the hosts that are listed. It is one static executable, with no daemon and
no need of root.")

set(CPACK_PRE_BUILD_SCRIPTS "${CMAKE_CURRENT_LIST_DIR}/package_stage.cmake")
set(CPACK_POLICYC_FETCHED_SOURCES "${tree-sitter_DIR}" "${tree-sitter-bash_DIR}")
include(CPack)

# CPack's own `package` target would build the tests too.
add_custom_target(packages COMMAND "${CMAKE_CPACK_COMMAND}" --config "${PROJECT_BINARY_DIR}/CPackConfig.cmake" VERBATIM)
add_dependencies(packages policyc)
