add_library(io_support STATIC support.c)
target_link_libraries(io_support PUBLIC test_support goro)

foreach(source addresses.c adoption.c apart.c arguments.c cancel.c close.c datagrams.c errno.c
               files.c foreign.c load.c readiness.c resolver.c reuse.c sharing.c shutdown.c
               signals.c standby.c streams.c timeouts.c)
  goro_test(${source} LIBRARIES io_support)
endforeach()

foreach(case a_thousand_calls_at_once_take_few_threads a_close_waits_for_the_calls_under_way
             cancelled_calls_leave_room_for_later_ones)
  foreach(procs 1 2 8)
    set(name io.files.${case}.without_io_uring.p${procs})
    add_test(NAME ${name} COMMAND test_io_files ${case})
    goro_configure_test(${name} "" GORO_MAXPROCS=${procs} GORO_DEBUG=iouring=0)
  endforeach()
endforeach()

if(GORO_HAVE_LIBBACKTRACE)
  target_compile_definitions(test_io_apart PRIVATE GORO_HAVE_LIBBACKTRACE)
endif()
