# What `cmake --install` puts beside the executable.

install(DIRECTORY schemas integrations/apparmor DESTINATION "${CMAKE_INSTALL_DATADIR}/policyc")
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES LICENSE README.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")
