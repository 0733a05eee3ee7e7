/* Contexts with safe defaults. */
#include "connection.h"

#include <openssl/err.h>

/* OpenSSL's clean-up at exit needs every other thread to have ended, and goro's run on. Only the
 * process's first call of OpenSSL can turn it off, and that may come before any call of ours. */
__attribute__((constructor)) static void keep_openssl_at_exit(void)
{
    OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, NULL);
}

/* Or else OpenSSL would ask for one on the terminal. */
static int refuse_passphrase(char *buffer, int size, int writing, void *arg)
{
    (void)writing, (void)arg;
    if (size > 0)
        *buffer = '\0';
    return -1;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    ERR_clear_error();
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_default_passwd_cb(context, refuse_passphrase);
    /* The system's configuration may ask for more. */
    if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    return context;
}

static int conclude(bool loaded, SSL_CTX **context)
{
    Failure failure = goro_tls_take_errors(-EINVAL);
    if (loaded)
        return 0;
    SSL_CTX_free(*context);
    *context = NULL;
    return goro_tls_report(failure);
}

int goro_tls_client_context(const char *roots, SSL_CTX **context)
{
    *context = new_context(TLS_client_method());
    if (!*context)
        return conclude(false, context);
    SSL_CTX_set_verify(*context, SSL_VERIFY_PEER, NULL);
    return conclude(roots ? SSL_CTX_load_verify_file(*context, roots)
                          : SSL_CTX_set_default_verify_paths(*context),
                    context);
}

int goro_tls_server_context(const char *chain, const char *key, SSL_CTX **context)
{
    *context = new_context(TLS_server_method());
    return conclude(*context && chain && key &&
                        SSL_CTX_use_certificate_chain_file(*context, chain) &&
                        SSL_CTX_use_PrivateKey_file(*context, key, SSL_FILETYPE_PEM) &&
                        SSL_CTX_check_private_key(*context),
                    context);
}
