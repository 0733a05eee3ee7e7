#include "support.h"

#include <openssl/x509v3.h>
#include <string.h>
#include <sys/socket.h>

static X509 *new_certificate(EVP_PKEY *key, const char *names, long seconds)
{
    X509 *certificate = X509_new();
    X509_NAME *subject = X509_get_subject_name(certificate);
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, NID_subject_alt_name, names);
    CHECK(X509_set_version(certificate, X509_VERSION_3) &&
          X509_NAME_add_entry_by_txt(subject, "O", MBSTRING_ASC, (const uint8_t *)"test", -1, -1,
                                     0) &&
          X509_set_issuer_name(certificate, subject) &&
          X509_gmtime_adj(X509_getm_notBefore(certificate), -7200) &&
          X509_gmtime_adj(X509_getm_notAfter(certificate), seconds) &&
          X509_add_ext(certificate, extension, -1) && X509_set_pubkey(certificate, key) &&
          X509_sign(certificate, key, EVP_sha256()));
    X509_EXTENSION_free(extension);
    return certificate;
}

Contexts new_contexts(const char *names, long seconds)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = new_certificate(key, names, seconds);
    Contexts contexts = {SSL_CTX_new(TLS_server_method()), SSL_CTX_new(TLS_client_method())};
    CHECK(SSL_CTX_use_certificate(contexts.server, certificate) &&
          SSL_CTX_use_PrivateKey(contexts.server, key) &&
          X509_STORE_add_cert(SSL_CTX_get_cert_store(contexts.client), certificate));
    X509_free(certificate);
    EVP_PKEY_free(key);
    return contexts;
}

void free_contexts(Contexts contexts)
{
    SSL_CTX_free(contexts.server);
    SSL_CTX_free(contexts.client);
}

Contexts usual_contexts(void)
{
    static Contexts contexts;
    if (!contexts.server)
        contexts = new_contexts("DNS:localhost,IP:127.0.0.1", 3600);
    return contexts;
}

int listen_on_loopback(char address[GORO_ADDRESS_MAX])
{
    int listener = goro_listen("tcp", "127.0.0.1:0");
    CHECK_OP(goro_local_address(listener, address, GORO_ADDRESS_MAX), >, 0);
    return listener;
}

static void shrink_buffers(int fd)
{
    int size = 64 * 1024;
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
    CHECK_EQ(setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size), 0);
}

Pair open_pair(Contexts contexts, const char *host)
{
    char address[GORO_ADDRESS_MAX];
    int listener = listen_on_loopback(address);
    shrink_buffers(listener);
    int fd = goro_dial("tcp", address);
    shrink_buffers(fd);
    Pair pair;
    CHECK_EQ(goro_tls_client(fd, host, contexts.client, &pair.client), 0);
    CHECK_EQ(goro_tls_accept(listener, contexts.server, &pair.server), 0);
    goro_close(listener);
    return pair;
}

static void answer_handshake(void *server)
{
    (void)goro_tls_handshake(server);
}

int shake_hands(Pair pair)
{
    goro_wg group = {0};
    CHECK_EQ(goro_wg_go(&group, answer_handshake, pair.server), 0);
    int result = goro_tls_handshake(pair.client);
    goro_wg_wait(&group);
    return result;
}

Pair connect_pair(void)
{
    Pair pair = open_pair(usual_contexts(), "localhost");
    CHECK_EQ(shake_hands(pair), 0);
    return pair;
}

void close_pair(Pair pair)
{
    (void)goro_tls_close(pair.server);
    (void)goro_tls_close(pair.client);
}

void send_text(goro_tls *tls, const char *text)
{
    CHECK_EQ(goro_tls_write(tls, text, strlen(text)), strlen(text));
}

void expect_text(goro_tls *tls, const char *text)
{
    char bytes[64];
    CHECK_EQ(goro_tls_read(tls, bytes, strlen(text)), strlen(text));
    CHECK_EQ(memcmp(bytes, text, strlen(text)), 0);
}
