# Companions: libraries that join goro to another library, so that the core needs only libc. Each is
# a folder companions/NAME, with its header in include/goro/NAME.h and one call of goro_companion.

find_package(PkgConfig QUIET)
include(CheckCSourceCompiles)

# goro_companion(NAME DESCRIPTION text MODULE pkg-config-name HEADER one-of-its.h
#                PACKAGE debian-package SOURCES file...)
# Builds libgoro-NAME as goro::NAME, goro::NAME_shared and goro::NAME_static, each of which brings
# goro and MODULE with it. Without MODULE it builds nothing: test for TARGET goro::NAME.
function(goro_companion name)
  cmake_parse_arguments(PARSE_ARGV 1 companion "" "DESCRIPTION;MODULE;HEADER;PACKAGE" "SOURCES")
  set(module goro_${name}_module)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${module} QUIET IMPORTED_TARGET GLOBAL ${companion_MODULE})
  endif()
  # pkg-config answers for this machine, also when the build is for another libc or architecture.
  if(${module}_FOUND)
    set(CMAKE_REQUIRED_LIBRARIES PkgConfig::${module})
    set(CMAKE_REQUIRED_QUIET ON)
    check_c_source_compiles("#include <${companion_HEADER}>
      int main(void) { return 0; }" ${module}_LINKS)
  endif()
  if(NOT ${module}_FOUND OR NOT ${module}_LINKS)
    message(STATUS "Leaving out goro-${name}: it needs pkg-config and ${companion_PACKAGE}")
    return()
  endif()

  foreach(kind shared static)
    set(target goro_${name}_${kind})
    string(TOUPPER ${kind} type)
    add_library(${target} ${type} ${companion_SOURCES})
    add_library(goro::${name}_${kind} ALIAS ${target})
    set_target_properties(${target} PROPERTIES OUTPUT_NAME goro-${name} EXPORT_NAME ${name}_${kind}
      POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
    target_compile_definitions(${target} PRIVATE _GNU_SOURCE)
    target_compile_options(${target} PRIVATE ${GORO_WARNINGS} ${GORO_SANITIZER_FLAGS})
    target_link_libraries(${target} PUBLIC goro::${kind} PkgConfig::${module})
  endforeach()
  add_library(goro::${name} ALIAS goro_${name}_${GORO_DEFAULT_KIND})

  set(version_script ${PROJECT_SOURCE_DIR}/cmake/companion.map)
  set_target_properties(goro_${name}_shared PROPERTIES VERSION ${PROJECT_VERSION}
    SOVERSION ${PROJECT_VERSION_MAJOR} LINK_DEPENDS ${version_script} INSTALL_RPATH $ORIGIN)
  target_link_options(goro_${name}_shared PRIVATE ${GORO_LOADER_FLAGS} ${GORO_SANITIZER_FLAGS}
    LINKER:--version-script,${version_script} LINKER:-z,relro)

  set_property(GLOBAL APPEND PROPERTY GORO_COMPANIONS ${name})
  if(GORO_INSTALL)
    goro_install_companion(${name}
      "${companion_DESCRIPTION}" "${companion_MODULE}" ${companion_PACKAGE})
  endif()
endfunction()

file(GLOB companions CONFIGURE_DEPENDS companions/*/CMakeLists.txt)
foreach(companion ${companions})
  get_filename_component(companion ${companion} DIRECTORY)
  add_subdirectory(${companion})
endforeach()
get_property(GORO_COMPANIONS GLOBAL PROPERTY GORO_COMPANIONS) # those that are built
