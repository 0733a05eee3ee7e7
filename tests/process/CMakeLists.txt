add_library(process_support OBJECT support.c)
target_include_directories(process_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(process_support PRIVATE test_support)

goro_test(subprocess.c LIBRARIES process_support)
target_sources(test_process_subprocess PRIVATE ../faults/filter.c)
target_compile_definitions(test_process_subprocess PRIVATE EMULATED=$<BOOL:${CMAKE_CROSSCOMPILING}>)
goro_test(threads.c LIBRARIES process_support)
# ThreadSanitizer lets no thread start in the child of a fork, and qemu-user 7 aborts if one does.
# Each has a thread of its own too.
if(NOT CMAKE_CROSSCOMPILING AND NOT GORO_SANITIZE MATCHES thread)
  goro_test(fork.c LIBRARIES process_support)
  goro_test(ending.c STATIC LIBRARIES process_support)
endif()
if(GORO_PLAIN_BUILD)
  goro_test(start.c LIBRARIES process_support)
  goro_test(sandbox.c LIBRARIES process_support)
  target_sources(test_process_sandbox PRIVATE ../faults/filter.c)
endif()

find_program(GO_PROGRAM go)
if(NOT GO_PROGRAM)
  goro_skip(process.stripped golang)
elseif(GORO_PLAIN_BUILD)
  add_executable(profiled profiled.c)
  target_link_libraries(profiled PRIVATE goro)
  # Go's pprof finds no function names in the DWARF that GCC writes under LTO.
  set_target_properties(profiled PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  goro_script_test(process.stripped stripped.sh ${GO_PROGRAM} ${CMAKE_STRIP} $<TARGET_FILE:profiled>
    TIMEOUT 240)
endif()
