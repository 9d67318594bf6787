#include "wire/stream.h"

#include <sys/socket.h>

#include "base/io.h"

enum {
    PIECE = 128 * KIB
};

int stream_read(int socket, void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(socket, (char *)data + done, size - done);
        if (count == 0)
            errno = ECONNRESET;
        if (count <= 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return 0;
}

int stream_write(int socket, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = send(socket, (const char *)data + done, size - done, MSG_NOSIGNAL);
        if (count < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(count, 0);
    }
    return 0;
}

int stream_send_data(int socket, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        uint32_t piece = (uint32_t)MIN(size - done, PIECE);
        if (stream_write(socket, &piece, sizeof piece) < 0 ||
            stream_write(socket, (const char *)data + done, piece) < 0)
            return -1;
        done += piece;
    }
    return 0;
}

int stream_send_end(int socket)
{
    return stream_write(socket, &(uint32_t){0}, sizeof(uint32_t));
}

static int pour(int from, int to, int (*put)(int to, const void *data, size_t size))
{
    AUTO_FREE char *piece = malloc(PIECE);
    if (!piece)
        return -1;
    for (ssize_t count; (count = read(from, piece, PIECE)) != 0;)
        if (count < 0 ? errno != EINTR : put(to, piece, (size_t)count) < 0)
            return -1;
    return 0;
}

int stream_send_file(int socket, int file)
{
    return pour(file, socket, stream_send_data) < 0 ? -1 : stream_send_end(socket);
}

int stream_copy(int from, int to)
{
    return pour(from, to, write_all);
}

int stream_receive_file(int socket, int file)
{
    AUTO_FREE char *piece = malloc(PIECE);
    uint32_t size;
    while (piece && stream_read(socket, &size, sizeof size) == 0) {
        if (size == 0)
            return 0;
        for (uint32_t step; (step = MIN(size, PIECE)) > 0; size -= step)
            if (stream_read(socket, piece, step) < 0 || write_all(file, piece, step) < 0)
                return -1;
    }
    return -1;
}
