cmake_minimum_required(VERSION 3.18)

if(CMAKE_CURRENT_SOURCE_DIR STREQUAL CMAKE_CURRENT_BINARY_DIR)
  message(FATAL_ERROR "Building here would overwrite the Makefile. Remove CMakeCache.txt and "
                      "CMakeFiles, then run: cmake -B build")
endif()

# The version is written once, in the header.
file(STRINGS include/goro/version.h version REGEX "^#define GORO_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version REPLACE ".* " "")
list(JOIN version . version)
project(goro VERSION ${version} LANGUAGES C ASM
  DESCRIPTION "Goroutines, channels and network I/O for C")

include(cmake/options.cmake)
include(cmake/library.cmake)
if(GORO_INSTALL)
  include(cmake/install.cmake)
  add_subdirectory(tools/gdb)
endif()
include(cmake/companions.cmake)

# As part of another project, goro is the libraries and nothing else.
if(NOT GORO_TOP_LEVEL)
  return()
endif()

include(cmake/programs.cmake)
if(BUILD_TESTING)
  enable_testing()
endif()
include(cmake/testing.cmake)

# All that is installed, and no more.
add_custom_target(product)
add_dependencies(product goro goro_static)
foreach(name ${GORO_COMPANIONS})
  add_dependencies(product goro_${name}_shared goro_${name}_static)
endforeach()

add_subdirectory(tools/explore)
get_directory_property(tools DIRECTORY tools/explore BUILDSYSTEM_TARGETS)
add_dependencies(product ${tools})
if(GORO_EXAMPLES)
  add_subdirectory(examples)
endif()
if(GORO_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(BUILD_TESTING)
  add_subdirectory(tests)
endif()
if(GORO_INSTALL)
  include(cmake/package.cmake)
endif()
