#include "mcp/outbox.h"

bool outbox_add(Outbox *outbox, const json_t *message, size_t limit)
{
    size_t before = outbox->text.size;
    json_add(&outbox->text, message, false);
    buf_putc(&outbox->text, '\n');
    if (!outbox->text.failed && outbox->text.size - before <= limit)
        return true;
    outbox->text.failed = false;
    buf_resize(&outbox->text, before);
    return false;
}

void outbox_advance(Outbox *outbox, size_t size)
{
    outbox->written += size;
    if (outbox_size(outbox) == 0) {
        outbox_clear(outbox);
    } else if (outbox->written > outbox_size(outbox)) {
        /* Only now, so that all the moving costs no more than the writing. */
        buf_drop_front(&outbox->text, outbox->written);
        outbox->written = 0;
    }
}

void outbox_clear(Outbox *outbox)
{
    buf_free(&outbox->text);
    *outbox = (Outbox){0};
}
