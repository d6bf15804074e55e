# cmake --install and cpack. Nothing that is installed holds its prefix, so the tree can be moved.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/trkmpi)
set(pkgconfig_dir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)

install(TARGETS trkmpi)
install(TARGETS libtrkmpi EXPORT trkmpi INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES lib/trkmpi.h TYPE INCLUDE)
install(EXPORT trkmpi NAMESPACE trkmpi:: FILE trkmpi-config.cmake DESTINATION ${cmake_dir})
write_basic_package_version_file(trkmpi-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trkmpi-config-version.cmake DESTINATION ${cmake_dir})

file(RELATIVE_PATH include_from_pkgconfig ${pkgconfig_dir} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/trkmpi.pc.in trkmpi.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trkmpi.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

configure_file(app/trkmpi.1.in trkmpi.1 @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/trkmpi.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES README.md CHANGELOG.md TYPE DOC)
install(FILES LICENSE TYPE DOC RENAME copyright)
install(DIRECTORY docs examples TYPE DOC)
install(DIRECTORY model/presets slurm DESTINATION ${CMAKE_INSTALL_DATADIR}/trkmpi USE_SOURCE_PERMISSIONS
  PATTERN __pycache__ EXCLUDE)
install(DIRECTORY tools/sim/tables/ DESTINATION ${CMAKE_INSTALL_DATADIR}/trkmpi/detectors)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "the trkmpi authors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The trkmpi program, which runs under MPI on GPUs or CPUs, and its C library.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
include(CPack)
