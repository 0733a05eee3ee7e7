# What is installed. Nothing holds the prefix, so an installed tree can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set_target_properties(goro PROPERTIES EXPORT_NAME shared)
set_target_properties(goro_static PROPERTIES EXPORT_NAME static)
install(TARGETS goro goro_static EXPORT goro INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/ TYPE INCLUDE FILES_MATCHING PATTERN *.h PATTERN *.hpp)
install(FILES LICENSE TYPE DOC)
install(DIRECTORY docs/ TYPE DOC PATTERN man EXCLUDE)

# The libraries hold a copy of libbacktrace, whose licence is the first comment of its header.
if(GORO_HAVE_LIBBACKTRACE)
  file(READ ${GORO_BACKTRACE_HEADER} notice)
  string(REGEX REPLACE "\\*/.*" "*/\n" notice "${notice}")
  file(WRITE ${PROJECT_BINARY_DIR}/LICENSE.libbacktrace "${notice}")
  install(FILES ${PROJECT_BINARY_DIR}/LICENSE.libbacktrace TYPE DOC)
endif()

# The CMake package.
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/goro)
install(EXPORT goro NAMESPACE goro:: FILE goro-targets.cmake DESTINATION ${package_dir})
configure_file(cmake/goro-config.cmake.in goro-config.cmake @ONLY)
write_basic_package_version_file(goro-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/goro-config.cmake ${PROJECT_BINARY_DIR}/goro-config-version.cmake
  DESTINATION ${package_dir})

# goro.pc.
set(pc_prefix ${CMAKE_INSTALL_PREFIX})
set(pc_libdir ${CMAKE_INSTALL_FULL_LIBDIR})
set(pc_includedir ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT IS_ABSOLUTE ${CMAKE_INSTALL_LIBDIR} AND NOT IS_ABSOLUTE ${CMAKE_INSTALL_INCLUDEDIR})
  string(REGEX REPLACE "[^/]+" ".." upward ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
  set(pc_prefix "\${pcfiledir}/${upward}")
  set(pc_libdir "\${prefix}/${CMAKE_INSTALL_LIBDIR}")
  set(pc_includedir "\${prefix}/${CMAKE_INSTALL_INCLUDEDIR}")
endif()
list(TRANSFORM GORO_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE pc_private_libs)
list(APPEND pc_private_libs ${GORO_LOADER_FLAGS} ${GORO_WRAP_FLAGS})
list(JOIN pc_private_libs " " pc_private_libs)
configure_file(cmake/goro.pc.in goro.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/goro.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# For goro_companion. A companion is a component, and so a package of its own.
function(goro_install_companion name description module package)
  install(TARGETS goro_${name}_shared goro_${name}_static EXPORT goro-${name}
    LIBRARY COMPONENT ${name} ARCHIVE COMPONENT ${name}
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY include/ TYPE INCLUDE COMPONENT ${name})

  install(EXPORT goro-${name} NAMESPACE goro:: FILE goro-${name}-targets.cmake
    DESTINATION ${package_dir} COMPONENT ${name})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/companion.cmake.in goro-${name}.cmake @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/goro-${name}.cmake
    DESTINATION ${package_dir} COMPONENT ${name})

  string(REPLACE ">=" " >= " pc_module ${module})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/companion.pc.in goro-${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/goro-${name}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT ${name})

  # For package.cmake.
  set_target_properties(goro_${name}_shared PROPERTIES
    GORO_DESCRIPTION ${description} GORO_PACKAGE ${package})
endfunction()

# The man pages, which tools/reference has generated, and an alias for each name that one lists.
file(GLOB pages CONFIGURE_DEPENDS docs/man/*.3)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${pages})
set(aliases "")
foreach(page ${pages})
  get_filename_component(page_name ${page} NAME)
  file(STRINGS ${page} names REGEX "^[A-Za-z0-9_]+,$")
  list(TRANSFORM names REPLACE ",$" "")
  foreach(name ${names})
    file(WRITE ${PROJECT_BINARY_DIR}/man/${name}.3 ".so man3/${page_name}\n")
    list(APPEND aliases ${PROJECT_BINARY_DIR}/man/${name}.3)
  endforeach()
endforeach()
install(FILES ${pages} ${aliases} DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
