#include "net/relay/tls/stream.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

/* Returns as recv does. */
static ssize_t receive(Stream *stream, char *into, size_t most)
{
    if (stream->early.size > 0) {
        size_t size = MIN(most, stream->early.size);
        memcpy(into, stream->early.data, size);
        buf_drop_front(&stream->early, size);
        return (ssize_t)size;
    }
    errno = EAGAIN;
    ssize_t count = stream->dry ? -1 : recv(stream->fd, into, most, 0);
    stream->dry = count < 0 && errno == EAGAIN;
    stream->at_end |= count == 0;
    return count;
}

/* OpenSSL reads and writes through these. */

static int bio_read(BIO *bio, char *into, int most)
{
    Stream *stream = BIO_get_data(bio);
    ssize_t count = receive(stream, into, most);
    BIO_clear_retry_flags(bio);
    if (count < 0 && stream->dry)
        BIO_set_retry_read(bio);
    return (int)count;
}

static int bio_write(BIO *bio, const char *data, int size)
{
    Stream *stream = BIO_get_data(bio);
    buf_add(&stream->sending, data, size);
    return size;
}

static long bio_control(BIO *bio, int command, long number UNUSED, void *pointer UNUSED)
{
    const Stream *stream = BIO_get_data(bio);
    return command == BIO_CTRL_FLUSH || (command == BIO_CTRL_EOF && stream->at_end);
}

int stream_use_tls(Stream *stream, SSL *ssl)
{
    static BIO_METHOD *method;
    if (!method && (method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "stream"))) {
        BIO_meth_set_read(method, bio_read);
        BIO_meth_set_write(method, bio_write);
        BIO_meth_set_ctrl(method, bio_control);
    }
    stream->ssl = ssl;
    BIO *bio = ssl && method ? BIO_new(method) : NULL;
    if (!bio)
        return -1;
    BIO_set_data(bio, stream);
    BIO_set_init(bio, 1);
    SSL_set_bio(ssl, bio, bio);
    return 0;
}

static size_t read_plain(Stream *stream, char *into)
{
    ssize_t count = receive(stream, into, STREAM_PIECE);
    stream->broken = count < 0 && !stream->dry;
    stream->ended = count == 0 || stream->broken;
    return MAX(count, 0);
}

static size_t read_tls(Stream *stream, char *into)
{
    size_t size = 0;
    ERR_clear_error();
    for (size_t count; size < STREAM_PIECE; size += count) {
        if (SSL_read_ex(stream->ssl, into + size, STREAM_PIECE - size, &count))
            continue;
        int error = SSL_get_error(stream->ssl, 0);
        stream->ended = error != SSL_ERROR_WANT_READ;
        stream->broken = stream->ended && error != SSL_ERROR_ZERO_RETURN;
        stream->cut = stream->at_end;
        break;
    }
    return size;
}

bool stream_fill(Stream *stream)
{
    if (stream->unread.size > 0 || stream->ended ||
        (stream->dry && !(stream->ssl && SSL_has_pending(stream->ssl))))
        return false;
    char *room = buf_room(&stream->received, STREAM_PIECE);
    if (!room)
        return stream->ended = stream->broken = true;
    stream->unread = (Slice){room, stream->ssl ? read_tls(stream, room) : read_plain(stream, room)};
    /* A send that fails takes the reset's error for itself, and recv then sees an ordinary end. */
    stream->broken |= stream->ended && stream->deaf && (!stream->ssl || stream->cut);
    return stream->unread.size > 0 || stream->ended;
}

static void encrypt_pending(Stream *stream)
{
    Buf *pending = &stream->pending;
    if (pending->size == 0)
        return;
    if (!stream->ssl && stream->sending.size == 0) {
        Buf spare = stream->sending;
        stream->sending = *pending;
        *pending = spare;
    } else if (!stream->ssl) {
        buf_add(&stream->sending, pending->data, pending->size);
    } else if (!stream->deaf) {
        stream->deaf = !SSL_write_ex(stream->ssl, pending->data, pending->size, &(size_t){0});
    }
    buf_resize(pending, 0);
}

bool stream_flush(Stream *stream)
{
    Buf *bytes = &stream->sending;
    encrypt_pending(stream);
    if (stream->pending.failed || bytes->failed)
        stream->deaf = stream->ended = stream->broken = true;
    bool had_bytes = bytes->size > 0;
    while (!stream->deaf && stream->sent < bytes->size) {
        ssize_t count = send(stream->fd, bytes->data + stream->sent, bytes->size - stream->sent, 0);
        if (count < 0 && errno == EAGAIN)
            return false;
        stream->deaf = count < 0;
        stream->sent += MAX(count, 0);
    }
    buf_resize(bytes, 0);
    stream->sent = 0;
    if (stream->closing && !stream->closed && !stream->deaf)
        shutdown(stream->fd, SHUT_WR);
    stream->closed = stream->closing;
    return had_bytes;
}

void stream_close(Stream *stream, bool is_cut)
{
    if (stream->closing)
        return;
    stream->closing = true;
    encrypt_pending(stream);
    if (stream->ssl && !is_cut && !stream->broken && SSL_is_init_finished(stream->ssl))
        SSL_shutdown(stream->ssl);
}

void stream_free(Stream *stream)
{
    SSL_free(stream->ssl);
    buf_free(&stream->early);
    buf_free(&stream->received);
    buf_free(&stream->pending);
    buf_free(&stream->sending);
}
