add_executable(bench_goro
  goro/blocking.c goro/channels.c goro/compute.c goro/goroutines.c goro/inspection.c goro/main.c
  goro/measure.c goro/network.c goro/preemption.c goro/timers.c goro/tracing.c)
target_link_libraries(bench_goro PRIVATE goro)

add_executable(bench_pthread pthread/pingpong.c goro/measure.c)
target_link_libraries(bench_pthread PRIVATE Threads::Threads)

add_subdirectory(trees)

foreach(program bench_goro bench_pthread)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()

# The driver builds what the chosen rows need, which it must not do from inside a running build.
add_custom_target(bench
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --build ${PROJECT_BINARY_DIR} --no-rebuild
  USES_TERMINAL)
add_dependencies(bench bench_goro bench_pthread)
if(TARGET http_server)
  add_dependencies(bench http_server)
  file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/http_server.path
       CONTENT $<TARGET_FILE:http_server>)
else()
  file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/http_server.path)
endif()

if(BUILD_TESTING)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS goro/main.c)
  file(STRINGS goro/main.c workloads REGEX "^    {\"[a-z-]+\", run_")
  foreach(line ${workloads})
    string(REGEX MATCH "[a-z-]+" workload "${line}")
    add_test(NAME bench.${workload} COMMAND bench_goro ${workload})
    goro_configure_test(bench.${workload} "")
  endforeach()

  find_program(GORO_PYTHON python3)
  if(NOT GORO_PYTHON)
    goro_skip(bench.driver python3)
  elseif(GORO_PLAIN_BUILD)
    goro_script_test(bench.driver ${GORO_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_driver.py
                     ENVIRONMENT BENCH_GORO=$<TARGET_FILE:bench_goro>)
  endif()
endif()
