# What `cmake --install` puts beside the executable.

set(data "${CMAKE_INSTALL_DATADIR}")
install(DIRECTORY schemas integrations/apparmor DESTINATION "${data}/policyc")
install(DIRECTORY integrations DESTINATION "${data}/policyc"
  PATTERN apparmor EXCLUDE PATTERN node_modules EXCLUDE PATTERN .gitignore EXCLUDE
  PATTERN *.vsix EXCLUDE REGEX "/integrations/vscode/(out|LICENSE)$" EXCLUDE)
install(DIRECTORY docs DESTINATION "${CMAKE_INSTALL_DOCDIR}")
install(FILES LICENSE README.md DESTINATION "${CMAKE_INSTALL_DOCDIR}")

# The executable writes these when it is built.
set(manuals "${PROJECT_BINARY_DIR}/manuals")
install(FILES "${manuals}/policyc.1" DESTINATION "${CMAKE_INSTALL_MANDIR}/man1")
install(FILES "${manuals}/policyc.bash" DESTINATION "${data}/bash-completion/completions" RENAME policyc)
install(FILES "${manuals}/policyc.zsh" DESTINATION "${data}/zsh/site-functions" RENAME _policyc)
install(FILES "${manuals}/policyc.fish" DESTINATION "${data}/fish/vendor_completions.d")

include("${CMAKE_CURRENT_LIST_DIR}/package.cmake")
