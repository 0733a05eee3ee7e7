add_library(signals_support OBJECT support.c)
target_include_directories(signals_support PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(signals_support PRIVATE test_support)

foreach(topic stop_calls)
  goro_test(${topic}.c LIBRARIES signals_support)
endforeach()
