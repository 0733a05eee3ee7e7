# Quick checks of the libraries in this build. release.sh, which CI runs, tries each way to install.

goro_test(version.c)
target_compile_definitions(test_package_version PRIVATE PROJECT_VERSION="${PROJECT_VERSION}")

# Instrumentation adds symbols and code of its own.
if(NOT GORO_SANITIZE AND NOT GORO_COVERAGE)
  # Not goro_script_test: these only read the libraries, so a cross build can run them too.
  foreach(check exports one_range loader_flags)
    add_test(NAME package.libraries.${check}
      COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/libraries.sh ${check} ${CMAKE_READELF}
              $<TARGET_FILE:goro> $<TARGET_FILE:goro_static> ${PROJECT_SOURCE_DIR}/include)
    goro_configure_test(package.libraries.${check} "")
  endforeach()
endif()

if(GORO_PLAIN_BUILD)
  goro_script_test(package.headers.c11 headers.sh
    ${PROJECT_SOURCE_DIR}/include ${CMAKE_C_COMPILER} -xc -std=c11 -Wstrict-prototypes)
  if(CMAKE_CXX_COMPILER)
    goro_script_test(package.headers.cxx17 headers.sh
      ${PROJECT_SOURCE_DIR}/include ${CMAKE_CXX_COMPILER} -xc++ -std=c++17)
  else()
    goro_skip(package.headers.cxx17 g++)
  endif()
endif()

# release.sh builds these against the installed companions. Here they get their flags for clang-tidy.
foreach(name ${GORO_COMPANIONS})
  add_executable(consumer_${name} EXCLUDE_FROM_ALL consumer/${name}.c)
  target_link_libraries(consumer_${name} PRIVATE goro::${name})
endforeach()
