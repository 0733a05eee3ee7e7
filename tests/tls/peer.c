/* The other end for openssl's own client and server. It prints its failures on standard output.
 *
 *     tls_peer dial ADDRESS ROOTS    sends a line, and prints the answer
 *     tls_peer serve CHAIN KEY       prints its port, and answers one line of one client
 */
#include <goro/tls.h>
#include <stdio.h>
#include <string.h>

static int print_line(goro_tls *tls)
{
    ssize_t count = 0;
    for (char c = 0; c != '\n' && (count = goro_tls_read(tls, &c, 1)) == 1;)
        putchar(c);
    return count < 0 ? (int)count : 0;
}

static int dial(const char *address, SSL_CTX *context)
{
    goro_tls *tls;
    int error = goro_tls_dial("tcp", address, context, &tls);
    if (error == 0 && (error = (int)goro_tls_write(tls, "desserts\n", 9)) > 0)
        error = print_line(tls);
    (void)goro_tls_close(tls);
    return error;
}

static int serve(SSL_CTX *context)
{
    char address[GORO_ADDRESS_MAX];
    int listener = goro_listen("tcp", "127.0.0.1:0");
    if (goro_local_address(listener, address, sizeof address) < 0)
        return -EIO;
    puts(strchr(address, ':') + 1);
    fflush(stdout);
    goro_tls *tls;
    int error = goro_tls_accept(listener, context, &tls);
    if (error == 0 && (error = print_line(tls)) == 0 && goro_tls_write(tls, "answer\n", 7) != 7)
        error = -EIO;
    (void)goro_tls_close(tls);
    return error;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    SSL_CTX *context;
    bool dials = strcmp(argv[1], "dial") == 0;
    int error = dials ? goro_tls_client_context(argv[3], &context)
                      : goro_tls_server_context(argv[2], argv[3], &context);
    if (error == 0)
        error = dials ? dial(argv[2], context) : serve(context);
    if (error)
        printf("%s: %s\n", strerror(-error), goro_tls_error());
    SSL_CTX_free(context);
    return error ? 1 : 0;
}
