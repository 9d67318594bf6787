#include "base/buf.h"

#include <stdio.h>

char *buf_room(Buf *buf, size_t size)
{
    if (buf->failed || size > SIZE_MAX / 4) {
        buf->failed = true;
        return NULL;
    }
    if (!buf->data || buf->size + size >= buf->capacity) {
        size_t capacity = MAX(buf->size + size + 64, buf->capacity * 2);
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        buf->data = data;
        buf->capacity = capacity;
        data[buf->size] = '\0';
    }
    return buf->data + buf->size;
}

void buf_resize(Buf *buf, size_t size)
{
    if (!buf->data)
        return;
    buf->size = size;
    buf->data[size] = '\0';
}

void buf_add(Buf *buf, const void *data, size_t size)
{
    char *room = size ? buf_room(buf, size) : NULL;
    if (!room)
        return;
    memcpy(room, data, size);
    buf_resize(buf, buf->size + size);
}

void buf_puts(Buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_putc(Buf *buf, char byte)
{
    buf_add(buf, &byte, 1);
}

void buf_vprintf(Buf *buf, const char *format, va_list args)
{
    va_list again;
    va_copy(again, args);
    int size = vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *room = buf_room(buf, (size_t)size);
    if (!room)
        return;
    vsnprintf(room, (size_t)size + 1, format, args);
    buf->size += (size_t)size;
}

void buf_printf(Buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    buf_vprintf(buf, format, args);
    va_end(args);
}

void buf_drop_front(Buf *buf, size_t size)
{
    if (size == 0)
        return;
    memmove(buf->data, buf->data + size, buf->size - size);
    buf_resize(buf, buf->size - size);
}

const char *buf_text(const Buf *buf)
{
    return buf->data ? buf->data : "";
}

char *buf_take(Buf *buf)
{
    char *data = buf_room(buf, 0) ? TAKE(buf->data) : NULL;
    buf_free(buf);
    return data;
}

void buf_free(Buf *buf)
{
    free(buf->data);
    *buf = (Buf){0};
}
