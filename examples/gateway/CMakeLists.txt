find_package(CURL 7.85 QUIET)
if(PKG_CONFIG_FOUND)
  pkg_check_modules(databases QUIET IMPORTED_TARGET libpq hiredis)
endif()
if(NOT TARGET goro::tls OR NOT TARGET http_serving OR NOT CURL_FOUND OR NOT databases_FOUND)
  message(STATUS "Leaving out the gateway example: it needs goro-tls, libhttp-parser, libcurl, "
                 "libpq and hiredis")
  return()
endif()

add_executable(gateway
  https.c main.c options.c pool.c postgres.c redis.c restart.c routes.c upstream.c)
target_link_libraries(gateway PRIVATE http_serving goro::tls CURL::libcurl PkgConfig::databases)
