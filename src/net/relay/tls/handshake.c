#include "net/relay/tls/handshake.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "net/relay/tls/authority.h"

enum {
    TLS_HANDSHAKE = 22
};

/* In ALPN's form, with their lengths. */
static const uint8_t http1[] = "\x08http/1.1\x08http/1.0";

static struct {
    char *folder;
    Buf roots;
    int key_socket;
    SSL_CTX *for_clients;
    SSL_CTX *for_servers;
} tls;

int handshakes_configure(Unpacker *in, int key_socket)
{
    const char *folder = unpack_text(in);
    tls.folder = folder ? strdup(folder) : NULL;
    buf_puts(&tls.roots, unpack_text(in) ?: "");
    tls.key_socket = key_socket;
    return in->failed || tls.roots.failed || (folder && !tls.folder) ? -1 : 0;
}

/* OpenSSL's calls during the client's handshake */

static int choose_certificate(SSL *ssl, void *context UNUSED)
{
    Session *session = SSL_get_app_data(ssl);
    const char *name = SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    if (name && !(endpoint_parse_host(name, strlen(name), &session->name) &&
                  session_is_for(session, &session->name))) {
        session_deny(session, "name in the TLS hello the host that is connected to");
        return 0;
    }
    return authority_certify(ssl, &session->name) == 0;
}

static int choose_protocol(SSL *ssl, const uint8_t **chosen, uint8_t *chosen_size,
                           const uint8_t *offered, unsigned offered_size, void *context UNUSED)
{
    if (SSL_select_next_proto((uint8_t **)chosen, chosen_size, http1, sizeof http1 - 1, offered,
                              offered_size) == OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    session_deny(SSL_get_app_data(ssl), HTTP2_FIX);
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

/* Setting OpenSSL up */

static SSL_CTX *context_new(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context,
                        SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, STREAM_PIECE);
    return context;
}

static void add_roots(X509_STORE *store)
{
    BIO *text = BIO_new_mem_buf(buf_text(&tls.roots), (int)tls.roots.size);
    while (text && !BIO_eof(text)) {
        X509 *root = PEM_read_bio_X509(text, NULL, NULL, NULL);
        if (root)
            X509_STORE_add_cert(store, root);
        X509_free(root);
    }
    BIO_free(text);
    buf_free(&tls.roots);
    if (tls.folder)
        X509_STORE_load_path(store, tls.folder);
}

static int set_up(void)
{
    if (tls.for_clients)
        return 0;
    if (!tls.for_servers && (tls.for_servers = context_new(TLS_client_method()))) {
        SSL_CTX_set_verify(tls.for_servers, SSL_VERIFY_PEER, NULL);
        /* As for curl, a certificate that the host trusts is enough even if it is no root. */
        X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(tls.for_servers), X509_V_FLAG_PARTIAL_CHAIN);
        SSL_CTX_set_alpn_protos(tls.for_servers, http1, 1 + http1[0]);
        add_roots(SSL_CTX_get_cert_store(tls.for_servers));
    }
    if (!tls.for_servers || authority_load(tls.key_socket) < 0 ||
        !(tls.for_clients = context_new(TLS_server_method())))
        return -1;
    /* The fastest cipher first: this leg never leaves the machine, but takes half of our time. */
    SSL_CTX_set_ciphersuites(
        tls.for_clients,
        "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256");
    SSL_CTX_set_options(tls.for_clients, SSL_OP_CIPHER_SERVER_PREFERENCE);
    SSL_CTX_set_cert_cb(tls.for_clients, choose_certificate, NULL);
    SSL_CTX_set_alpn_select_cb(tls.for_clients, choose_protocol, NULL);
    return 0;
}

/* The steps */

/* Gives the next byte without taking it. Returns as recv does. */
static ssize_t peek(const Stream *stream, char *byte)
{
    if (stream->early.size == 0)
        return recv(stream->fd, byte, 1, MSG_PEEK);
    *byte = stream->early.data[0];
    return 1;
}

static SessionState begin_accepting(Session *session)
{
    if (set_up() < 0 || stream_use_tls(&session->client, SSL_new(tls.for_clients)) < 0)
        return SESSION_BROKEN;
    SSL_set_app_data(session->client.ssl, session);
    SSL_set_accept_state(session->client.ssl);
    return SESSION_ACCEPTING;
}

static SessionState see_who_speaks(Session *session)
{
    char byte = 0;
    ssize_t count = peek(&session->client, &byte);
    if (count > 0)
        return byte == TLS_HANDSHAKE ? begin_accepting(session) : SESSION_OPEN;
    if (count < 0 && errno == EAGAIN)
        count = peek(&session->server, &byte);
    if (count < 0 && errno == EAGAIN)
        return SESSION_UNSURE;
    if (count > 0)
        session_deny(session, NOT_HTTP_FIX);
    return count == 0 ? SESSION_CLOSING : SESSION_BROKEN;
}

static SessionState begin_connecting(Session *session)
{
    const Endpoint *name = &session->name;
    SSL *ssl = SSL_new(tls.for_servers);
    if (stream_use_tls(&session->server, ssl) < 0)
        return SESSION_BROKEN;
    SSL_set_connect_state(ssl);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    bool is_set =
        *name->name
            ? SSL_set1_host(ssl, name->name) && SSL_set_tlsext_host_name(ssl, name->name)
            : X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), address_text(name->address).text);
    return is_set ? SESSION_CONNECTING : SESSION_BROKEN;
}

/* SSL_ERROR_NONE once it is done. */
static int shake(SSL *ssl)
{
    ERR_clear_error();
    return SSL_get_error(ssl, SSL_do_handshake(ssl));
}

static SessionState accept_client(Session *session)
{
    int error = shake(session->client.ssl);
    if (error == SSL_ERROR_NONE)
        return begin_connecting(session);
    if (error == SSL_ERROR_WANT_READ)
        return SESSION_ACCEPTING;
    int alert = ERR_GET_REASON(ERR_peek_error()) - SSL_AD_REASON_OFFSET;
    if (alert == SSL_AD_UNKNOWN_CA || alert == SSL_AD_BAD_CERTIFICATE ||
        alert == SSL_AD_CERTIFICATE_UNKNOWN)
        session_deny(session, "have the program trust the certificates in $SSL_CERT_FILE: the "
                              "relay ends TLS for this host");
    return SESSION_CLOSING;
}

/* After a failure the client's request is still read, so that it can be told why. */
static SessionState connect_server(Session *session)
{
    Stream *server = &session->server;
    int error = shake(server->ssl);
    if (error == SSL_ERROR_WANT_READ)
        return SESSION_CONNECTING;
    if (error == SSL_ERROR_NONE)
        return SESSION_OPEN;

    long verdict = SSL_get_verify_result(server->ssl);
    if (verdict == X509_V_OK) {
        snprintf(session->unreachable, sizeof session->unreachable,
                 "TLS with the server failed: %s",
                 ERR_reason_error_string(ERR_peek_error()) ?: "it hung up");
        return SESSION_OPEN;
    }
    snprintf(
        session->unreachable, sizeof session->unreachable,
        "set SSL_CERT_FILE outside, if you trust this server: its certificate failed with \"%s\"",
        X509_verify_cert_error_string(verdict));
    session_deny(session, session->unreachable);
    return SESSION_OPEN;
}

bool handshakes_advance(Session *session)
{
    SessionState before = session->state;
    session->state = before == SESSION_UNSURE      ? see_who_speaks(session)
                     : before == SESSION_ACCEPTING ? accept_client(session)
                                                   : connect_server(session);
    return session->state != before;
}
