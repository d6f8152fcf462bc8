# The tool, its manual page and completions, the library with its CMake package, and the .deb.

include(CMakePackageConfigHelpers)

install(TARGETS tenspect)
install(TARGETS tenspect_library EXPORT tenspect_targets)
install(DIRECTORY include/tenspect TYPE INCLUDE)
install(FILES README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

# The tool writes these from the same flag definitions that it parses.
function(install_generated kind name destination)
  set(file ${PROJECT_BINARY_DIR}/generated/${name})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
  add_custom_command(OUTPUT ${file} COMMAND tenspect --generate ${kind} > ${file} DEPENDS tenspect)
  add_custom_target(tenspect_${kind} ALL DEPENDS ${file})
  install(FILES ${file} DESTINATION ${destination})
endfunction()

if(NOT CMAKE_CROSSCOMPILING)
  install_generated(man tenspect.1 ${CMAKE_INSTALL_MANDIR}/man1)
  install_generated(bash tenspect ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install_generated(zsh _tenspect ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
  # Under /usr, Debian's zsh looks only here.
  install(FILES ${PROJECT_BINARY_DIR}/generated/_tenspect
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install_generated(fish tenspect.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/tenspect)
install(EXPORT tenspect_targets NAMESPACE tenspect:: FILE tenspectTargets.cmake
        DESTINATION ${package_folder})
write_basic_package_version_file(tenspectConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/tenspectConfig.cmake ${PROJECT_BINARY_DIR}/tenspectConfigVersion.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tenspect developers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Shows what a tensor file holds, says whether a reshape is a view or a copy,
batches samples, and compares, checks and converts tensors in scripts.
Includes the C++ library and its headers.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# Loaded when first needed, so dpkg-shlibdeps does not see them.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libcurl4, ca-certificates, \
libhdf5-103-1 | libhdf5-103-1t64 | libhdf5-310 | libhdf5-dev")
# Needed only to build against the library.
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libblosc-dev, libbz2-dev, libdeflate-dev, libfmt-dev, liblz4-dev, \
liblzma-dev, libminizip-dev, libre2-dev, libzstd-dev, pkg-config, zlib1g-dev")
include(CPack)
