if(NOT TARGET goro::tls)
  message(STATUS "Leaving out the TLS example: it needs goro-tls")
  return()
endif()

add_executable(tls_echo main.c)
target_link_libraries(tls_echo PRIVATE goro::tls)
