# The programs of docs/tour.md.
add_library(tour OBJECT tour.c)
target_link_libraries(tour PUBLIC goro::goro)
foreach(scene create steal handoff preempt stop_world resize)
  add_executable(tour_${scene} ${scene}.c)
  target_link_libraries(tour_${scene} PRIVATE tour)
endforeach()
