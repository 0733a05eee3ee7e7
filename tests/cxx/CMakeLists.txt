# goro.hpp.

if(NOT CMAKE_CXX_COMPILER)
  goro_skip(cxx g++)
  return()
endif()

add_compile_options(-pedantic)
goro_test(channels.cpp)
goro_test(scopes.cpp)
