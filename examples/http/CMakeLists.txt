find_library(HTTP_PARSER_LIBRARY http_parser)
if(NOT HTTP_PARSER_LIBRARY)
  message(STATUS "Leaving out the HTTP example: it needs libhttp-parser")
  return()
endif()

# All but the routes, for the gateway to share.
add_library(http_serving STATIC
  buffer.c connection.c debug_routes.c metrics.c request.c response.c server.c stream.c)
target_include_directories(http_serving INTERFACE .)
target_link_libraries(http_serving PUBLIC goro::goro ${HTTP_PARSER_LIBRARY})

add_executable(http_server main.c routes.c)
target_link_libraries(http_server PRIVATE http_serving)
