/* A user of goro-tls, who calls OpenSSL too. */
#include <goro/tls.h>
#include <stdio.h>

int main(void)
{
    SSL_CTX *context;
    goro_tls *tls;
    if (goro_tls_client_context(NULL, &context) != 0 ||
        goro_tls_dial("tcp", "no port", context, &tls) != -EINVAL)
        return 1;
    SSL_CTX_free(context);
    return puts("5050") < 0;
}
