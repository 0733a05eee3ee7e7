# The release archives: `cpack` in the build folder makes the .deb files, and
# `cpack --config CPackSourceConfig.cmake` the source archive.

set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_PACKAGE_CONTACT "The goro authors")
set(CPACK_PACKAGE_VENDOR "The goro authors")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)

set(CPACK_GENERATOR DEB)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)

# One package for the core, which is all that names no component, and one for each companion.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME goro)
set(CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION
  "A preemptive M:N scheduler in the manner of Go's runtime: the libraries,\nheaders, man pages, goro-explore and a script for gdb.")
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_SHLIBDEPS ON)
foreach(name ${GORO_COMPANIONS})
  string(TOUPPER ${name} component)
  get_target_property(CPACK_DEBIAN_${component}_DESCRIPTION goro_${name}_shared GORO_DESCRIPTION)
  get_target_property(package goro_${name}_shared GORO_PACKAGE)
  set(CPACK_DEBIAN_${component}_PACKAGE_DEPENDS "goro (= ${PROJECT_VERSION}), ${package}")
endforeach()

set(CPACK_SOURCE_GENERATOR TGZ)
set(CPACK_SOURCE_PACKAGE_FILE_NAME goro-${PROJECT_VERSION})
# These patterns meet whole paths, so they are anchored: the checkout may itself lie under "build".
string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" root "${PROJECT_SOURCE_DIR}")
string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" this_build "${PROJECT_BINARY_DIR}")
set(CPACK_SOURCE_IGNORE_FILES
  "^${root}/\\.git(/|$)" "^${root}/build[^/]*(/|$)" "^${this_build}(/|$)" "/__pycache__(/|$)")

include(CPack)
