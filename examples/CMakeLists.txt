# Each folder here is one example, and could be a project of its own that links goro::goro.
add_compile_definitions(_GNU_SOURCE)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${GORO_WARNINGS}>")

file(GLOB examples CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(PREPEND examples http/CMakeLists.txt) # the gateway builds on it
list(REMOVE_DUPLICATES examples)
foreach(example ${examples})
  get_filename_component(example ${example} DIRECTORY)
  add_subdirectory(${example})
endforeach()
