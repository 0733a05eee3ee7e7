add_library(bench_measure STATIC goro/measure.c)
target_compile_definitions(bench_measure PUBLIC _GNU_SOURCE)

add_executable(bench_goro
  goro/blocking.c goro/bounds.c goro/channels.c goro/compute.c goro/files.c goro/goroutines.c
  goro/inspection.c goro/locks.c goro/loops.c goro/main.c goro/memory.c goro/network.c
  goro/patterns.c goro/preemption.c goro/runtimes.c goro/timers.c goro/tracing.c)
target_link_libraries(bench_goro PRIVATE bench_measure goro Threads::Threads)

add_executable(bench_pthread pthread/pingpong.c)
target_link_libraries(bench_pthread PRIVATE bench_measure Threads::Threads)

add_executable(bench_epoll floors/epoll.c floors/exchange.c)
target_link_libraries(bench_epoll PRIVATE bench_measure)

find_package(PkgConfig QUIET)
if(PKG_CONFIG_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(liburing QUIET IMPORTED_TARGET liburing>=2.3)
endif()
if(TARGET PkgConfig::liburing)
  add_executable(bench_uring floors/uring.c floors/exchange.c)
  target_link_libraries(bench_uring PRIVATE bench_measure PkgConfig::liburing)
endif()

find_package(OpenMP QUIET COMPONENTS C)
if(TARGET OpenMP::OpenMP_C AND GORO_PLAIN_BUILD)
  add_executable(bench_openmp openmp/main.c goro/loops.c)
  target_link_libraries(bench_openmp PRIVATE bench_measure OpenMP::OpenMP_C)
endif()

add_subdirectory(trees)

# The driver finds the programs that this build has in programs.txt. It builds what the chosen rows
# need, except from inside a running build.
add_custom_target(bench
  COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/run.py --build ${PROJECT_BINARY_DIR} --no-rebuild
  USES_TERMINAL)
set(programs "")
foreach(program bench_goro bench_pthread bench_epoll bench_uring bench_openmp bench_trees_goro
                bench_trees_pthread http_server)
  if(TARGET ${program})
    add_dependencies(bench ${program})
    string(APPEND programs "${program} $<TARGET_FILE:${program}>\n")
  endif()
endforeach()
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/programs.txt CONTENT "${programs}")

if(BUILD_TESTING)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS goro/main.c)
  file(STRINGS goro/main.c workloads REGEX "^    {\"[a-z0-9-]+\", run_")
  foreach(line ${workloads})
    string(REGEX MATCH "[a-z0-9-]+" workload "${line}")
    add_test(NAME bench.${workload} COMMAND bench_goro ${workload})
    goro_configure_test(bench.${workload} "")
  endforeach()

  foreach(floor epoll uring)
    if(TARGET bench_${floor})
      add_test(NAME bench.${floor} COMMAND bench_${floor} tcp-50 200)
      goro_configure_test(bench.${floor} "")
    elseif(NOT CMAKE_CROSSCOMPILING)
      goro_skip(bench.${floor} liburing-dev)
    endif()
  endforeach()

  if(TARGET bench_openmp)
    add_test(NAME bench.openmp COMMAND bench_openmp loop-nested 2 100)
    goro_configure_test(bench.openmp "")
  endif()

  find_program(GORO_PYTHON python3)
  if(NOT GORO_PYTHON)
    goro_skip(bench.driver python3)
  elseif(GORO_PLAIN_BUILD)
    goro_script_test(bench.driver ${GORO_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_driver.py
                     ENVIRONMENT BENCH_GORO=$<TARGET_FILE:bench_goro>)
  endif()
endif()
