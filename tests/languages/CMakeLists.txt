# The examples that call goro from other languages.

if(NOT GORO_EXAMPLES OR CMAKE_CROSSCOMPILING)
  return()
endif()
set(examples ${PROJECT_SOURCE_DIR}/examples)

if(TARGET goro_lua)
  set(script $<TARGET_FILE:goro_lua> ${CMAKE_CURRENT_SOURCE_DIR}/cases.lua)
  file(STRINGS cases.lua cases REGEX "^function cases\\.")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.lua)
  list(TRANSFORM cases REPLACE "^function cases\\.([a-z_]+).*" "\\1")
  foreach(case ${cases})
    goro_script_test(languages.lua.${case} ${script} ${case} TIMEOUT 180
      ENVIRONMENT GORO_MAXPROCS=2)
  endforeach()
  goro_script_test(languages.lua.endless_scripts_stop.p1 ${script} endless_scripts_stop
    ENVIRONMENT GORO_MAXPROCS=1)
  goro_script_test(languages.lua.primes prints.sh "2 3 5 7 11"
    $<TARGET_FILE:goro_lua> ${examples}/lua/primes.lua 5)
else()
  goro_skip(languages.lua liblua5.4-dev)
endif()

if(NOT GORO_PLAIN_BUILD)
  return()
endif()

find_program(GORO_PYTHON python3)
if(GORO_PYTHON)
  foreach(procs 1 2 8)
    goro_script_test(languages.python.p${procs} prints.sh "8 workers added up 333833500"
      ${GORO_PYTHON} ${examples}/python/workers.py $<TARGET_FILE:goro>
      ENVIRONMENT GORO_MAXPROCS=${procs})
  endforeach()
else()
  goro_skip(languages.python python3)
endif()

find_program(GORO_RUSTC rustc)
if(GORO_RUSTC)
  goro_script_test(languages.rust rust.sh
    ${GORO_RUSTC} ${examples}/rust/workers.rs $<TARGET_FILE_DIR:goro>)
else()
  goro_skip(languages.rust rustc)
endif()
