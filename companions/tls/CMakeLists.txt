goro_companion(tls DESCRIPTION "TLS connections for goro, on OpenSSL"
  MODULE openssl>=3.0 HEADER openssl/ssl.h PACKAGE libssl-dev
  SOURCES close.c context.c error.c open.c session.c wire.c)
