# The installed tree and the Debian package. Every path in them is relative, so the tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)
set(jit_dir ${CMAKE_INSTALL_LIBDIR}/sparkl)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sparkl)
set(data_dir ${CMAKE_INSTALL_DATADIR}/sparkl)

# Installs a program or library with the run path through which it finds the compiler module. The same path
# serves in the build folder, where CMake would otherwise pad it with empty entries, which mean the current folder.
function(sparkl_install target destination)
  file(RELATIVE_PATH to_jit /${destination} /${jit_dir})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${to_jit}" BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${target} ${ARGN} DESTINATION ${destination} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

sparkl_install(sparkl_shared ${CMAKE_INSTALL_LIBDIR} EXPORT sparkl)
sparkl_install(sparkl_static ${CMAKE_INSTALL_LIBDIR} EXPORT sparkl)
target_link_options(sparkl_static INTERFACE $<INSTALL_INTERFACE:LINKER:-rpath,$<INSTALL_PREFIX>/${jit_dir}>)
sparkl_install(sparkl_module ${CMAKE_INSTALL_LIBDIR}/lua/5.4)
if(TARGET sparkl)
  sparkl_install(sparkl ${CMAKE_INSTALL_BINDIR})
  install(FILES docs/sparkl.1 TYPE MAN RENAME man1/sparkl.1)
endif()

if(TARGET sparkl_bridge)
  sparkl_install(sparkl-worker ${jit_dir})
  install(FILES ${PROJECT_BINARY_DIR}/sparkl-bridge.jar DESTINATION ${jit_dir})
endif()

install(FILES bindings/include/sparkl.h TYPE INCLUDE)
install(DIRECTORY lua jobs DESTINATION ${data_dir} PATTERN run EXCLUDE)
install(DIRECTORY bindings/embed/examples DESTINATION ${data_dir})
install(DIRECTORY docs/ TYPE DOC FILES_MATCHING PATTERN "*.md")

install(EXPORT sparkl NAMESPACE sparkl:: FILE sparkl-config.cmake DESTINATION ${package_dir})
write_basic_package_version_file(sparkl-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/sparkl-config-version.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pkgconfig_to_prefix /${CMAKE_INSTALL_LIBDIR}/pkgconfig /)
list(JOIN system_libraries " -l" private_libraries)
configure_file(cmake/sparkl.pc.in sparkl.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/sparkl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} sparkl main /)
if(TARGET sparkl_jit)
  install(TARGETS sparkl_jit DESTINATION ${jit_dir} COMPONENT jit)
  # The package's module uses Debian's LLVM in place of a copy.
  sparkl_add_jit_module(sparkl_packaged_jit ${LLVM_SHARED})
  set_target_properties(sparkl_packaged_jit PROPERTIES LIBRARY_OUTPUT_DIRECTORY packaged)
  install(TARGETS sparkl_packaged_jit DESTINATION ${jit_dir} COMPONENT packaged_jit EXCLUDE_FROM_ALL)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} sparkl packaged_jit /)
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS libllvm14)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The sparkl developers")
set(CPACK_PACKAGE_DESCRIPTION "An interpreter, a C library and a Lua 5.4 module for parallel, checkpointing data pipelines.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_SOURCE_DIR}/cmake/package.cmake)
include(CPack)
