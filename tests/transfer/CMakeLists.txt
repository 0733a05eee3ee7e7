# It builds the support of tests/io itself, since a build may have this area without that one.
add_library(transfer_support STATIC support.c ../io/support.c)
target_link_libraries(transfer_support PUBLIC test_support goro)

foreach(source copy.c messages.c poll.c reader.c vectors.c)
  goro_test(${source} LIBRARIES transfer_support)
endforeach()
