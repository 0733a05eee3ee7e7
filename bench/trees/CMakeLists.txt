# Boehm cannot run under a sanitizer.
if(NOT TARGET goro::gc OR NOT GORO_PLAIN_BUILD)
  return()
endif()

add_executable(bench_trees_goro trees.c)
target_link_libraries(bench_trees_goro PRIVATE goro::gc)

add_executable(bench_trees_pthread trees.c)
target_compile_definitions(bench_trees_pthread PRIVATE WITH_PTHREADS)
target_link_libraries(bench_trees_pthread PRIVATE PkgConfig::goro_gc_module Threads::Threads)

foreach(kind goro pthread)
  target_compile_definitions(bench_trees_${kind} PRIVATE _GNU_SOURCE)
  if(BUILD_TESTING)
    add_test(NAME bench.trees_${kind} COMMAND bench_trees_${kind} 10 4 10)
    goro_configure_test(bench.trees_${kind} "")
    set_tests_properties(bench.trees_${kind} PROPERTIES PASS_REGULAR_EXPRESSION "^131759 nodes")
  endif()
endforeach()
