/* From OpenSSL's error queue, which belongs to a thread, to a reason that belongs to a goroutine.
 */
#include "connection.h"

#include <openssl/err.h>
#include <string.h>

static const goro_local last_reason = GORO_LOCAL_INIT(NULL);

int goro_tls_report(Failure failure)
{
    const char *reason = failure.reason ? failure.reason : strerror(-failure.error);
    (void)goro_local_set(&last_reason,
                         (void *)reason); /* with no memory, only the words are lost */
    return failure.error;
}

const char *goro_tls_error(void)
{
    const char *reason = goro_local_get(&last_reason);
    return reason ? reason : "";
}

Failure goro_tls_take_errors(int otherwise)
{
    unsigned long code = ERR_get_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code) && ERR_GET_REASON(code))
        return (Failure){-ERR_GET_REASON(code), NULL};
    if (ERR_GET_REASON(code) == ERR_R_MALLOC_FAILURE)
        return (Failure){-ENOMEM, NULL};
    return (Failure){otherwise, ERR_reason_error_string(code)};
}

Failure goro_tls_diagnose(const SSL *ssl)
{
    unsigned long code = ERR_peek_last_error();
    int reason = ERR_GET_LIB(code) == ERR_LIB_SSL ? ERR_GET_REASON(code) : 0;
    Failure failure = goro_tls_take_errors(-EPROTO);
    if (reason == SSL_R_UNEXPECTED_EOF_WHILE_READING)
        failure.error = -ECONNRESET;
    if (reason == SSL_R_CERTIFICATE_VERIFY_FAILED) {
        long verdict = SSL_get_verify_result(ssl);
        failure.error = verdict == X509_V_ERR_CERT_HAS_EXPIRED ? -EKEYEXPIRED : -EKEYREJECTED;
        failure.reason = X509_verify_cert_error_string(verdict);
    }
    return failure;
}
