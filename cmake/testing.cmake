# How tests are registered: goro_test, goro_script_test and goro_skip. Each test is a process with
# a time limit, and exit status 77 reports it as skipped.

# GORO_PLAIN_BUILD is false under a sanitizer or an emulator. Guard with it what cannot work there,
# such as gdb, Valgrind or another malloc.
set(GORO_PLAIN_BUILD TRUE)
set(GORO_TEST_ENVIRONMENT "")
if(GORO_SANITIZE OR CMAKE_CROSSCOMPILING)
  set(GORO_PLAIN_BUILD FALSE)
  list(APPEND GORO_TEST_ENVIRONMENT GORO_TEST_SLOW=1)
endif()
# Up to GCC 13 and LLVM 16, the leak check can misread a loaded library's thread-locals, and crash.
if(GORO_SANITIZE MATCHES address)
  list(APPEND GORO_TEST_ENVIRONMENT LSAN_OPTIONS=intercept_tls_get_addr=0)
endif()
if(GORO_SANITIZE MATCHES undefined)
  list(APPEND GORO_TEST_ENVIRONMENT UBSAN_OPTIONS=print_stacktrace=1)
endif()

# Gives a registered test its time limit (60 s if empty), the build's environment and any further
# NAME=VALUE arguments.
function(goro_configure_test name timeout)
  if(NOT timeout)
    set(timeout 60)
  endif()
  set(environment ${GORO_TEST_ENVIRONMENT} ${ARGN})
  set_tests_properties(${name} PROPERTIES
    TIMEOUT ${timeout} SKIP_RETURN_CODE 77 ENVIRONMENT "${environment}")
endfunction()

# goro_test(SOURCE [STATIC | INTERNAL] [TIMEOUT seconds] [LIBRARIES ...] [ENVIRONMENT NAME=VALUE...])
# Builds SOURCE as the target test_AREA_STEM and registers each of its cases (tests/support/test.h)
# as AREA.STEM.CASE. STATIC links the static library; INTERNAL links the objects themselves, for
# tests of one module.
function(goro_test source)
  cmake_parse_arguments(test "STATIC;INTERNAL" "TIMEOUT" "LIBRARIES;ENVIRONMENT" ${ARGN})
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  get_filename_component(stem ${source} NAME_WE)
  set(target test_${area}_${stem})
  add_executable(${target} ${source})
  if(test_INTERNAL)
    set(library goro_objects)
    target_link_options(${target} PRIVATE LINKER:--defsym,own_code_begin=0
                                          LINKER:--defsym,own_code_end=0)
  elseif(test_STATIC)
    set(library goro_static)
  else()
    set(library goro)
  endif()
  target_link_libraries(${target} PRIVATE test_support ${library} ${test_LIBRARIES})

  # ThreadSanitizer cannot see the synchronisation inside a module, which it does not instrument.
  if(test_INTERNAL AND GORO_SANITIZE MATCHES thread)
    set_target_properties(${target} PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()

  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} cases REGEX "^TEST(_ONCE|_ALONE)?\\(")
  if(NOT cases)
    message(SEND_ERROR "${source} has no line that starts with TEST, TEST_ONCE or TEST_ALONE")
  endif()
  foreach(line ${cases})
    string(REGEX MATCH "^(TEST[A-Z_]*)\\(([A-Za-z0-9_]+)" matched "${line}")
    set(kind ${CMAKE_MATCH_1})
    set(case ${CMAKE_MATCH_2})
    set(name ${area}.${stem}.${case})
    if(kind STREQUAL "TEST")
      foreach(procs 1 2 8)
        add_test(NAME ${name}.p${procs} COMMAND ${target} ${case})
        goro_configure_test(${name}.p${procs} "${test_TIMEOUT}"
          GORO_MAXPROCS=${procs} ${test_ENVIRONMENT})
      endforeach()
    else()
      add_test(NAME ${name} COMMAND ${target} ${case})
      goro_configure_test(${name} "${test_TIMEOUT}" ${test_ENVIRONMENT})
      if(kind STREQUAL "TEST_ALONE")
        set_tests_properties(${name} PROPERTIES RUN_SERIAL ON)
      endif()
    endif()
  endforeach()
endfunction()

# goro_script_test(NAME COMMAND ARGUMENT... [TIMEOUT seconds] [ALONE] [ENVIRONMENT NAME=VALUE...])
# Registers a command as the test NAME, which by convention starts with "AREA.". A COMMAND that ends
# in .sh is run by bash, and is found from the current source directory. Name programs as
# $<TARGET_FILE:target>. ALONE keeps other tests from running meanwhile. A cross build leaves these
# tests out, since a script cannot start its programs.
function(goro_script_test name command)
  cmake_parse_arguments(PARSE_ARGV 2 test "ALONE" "TIMEOUT" "ENVIRONMENT")
  if(NOT BUILD_TESTING OR CMAKE_CROSSCOMPILING)
    return()
  endif()
  if(command MATCHES "\\.sh$")
    get_filename_component(script ${command} ABSOLUTE)
    set(command bash ${script})
  endif()
  add_test(NAME ${name} COMMAND ${command} ${test_UNPARSED_ARGUMENTS})
  goro_configure_test(${name} "${test_TIMEOUT}" ${test_ENVIRONMENT})
  set_tests_properties(${name} PROPERTIES RUN_SERIAL ${test_ALONE})
endfunction()

# goro_skip(NAME PACKAGE)
# Stands in for the test NAME when the Debian package PACKAGE is absent: it is reported as skipped,
# as NAME.needs.PACKAGE, or as failed under GORO_REQUIRE_PACKAGES. Add PACKAGE to .ci/packages.
function(goro_skip name package)
  if(NOT BUILD_TESTING)
    return()
  endif()
  set(status 77)
  if(GORO_REQUIRE_PACKAGES)
    set(status 1)
  endif()
  add_test(NAME ${name}.needs.${package}
    COMMAND sh -c "echo '${name} needs the package ${package}'; exit ${status}")
  goro_configure_test(${name}.needs.${package} "")
endfunction()
