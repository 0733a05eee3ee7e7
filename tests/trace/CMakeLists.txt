# program.c plays scenarios, and check.py reads the traces that they leave.
add_executable(test_trace_program program.c)
target_link_libraries(test_trace_program PRIVATE test_support goro)

find_program(PYTHON python3)
if(NOT PYTHON)
  goro_skip(trace python3)
  return()
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS check.py)
file(STRINGS check.py checks REGEX "^def check_")
foreach(line ${checks})
  string(REGEX REPLACE "^def check_([a-z_]+).*" "\\1" name "${line}")
  goro_script_test(trace.${name} ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/check.py
    $<TARGET_FILE:test_trace_program> ${name})
endforeach()

if(GORO_EXAMPLES)
  foreach(scene create steal handoff preempt stop_world resize)
    goro_script_test(trace.tour.${scene} ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/tour.py
      ${PROJECT_SOURCE_DIR} $<TARGET_FILE:tour_${scene}> ${scene})
  endforeach()
endif()
