/* Messages that wait to be written, one on each line. */
#pragma once

#include "base/json.h"

/* Start it as {0}. */
typedef struct {
    Buf text;
    size_t written;
} Outbox;

/* Returns false, and adds nothing, if the message is NULL, past the limit, or memory runs out. */
bool outbox_add(Outbox *outbox, const json_t *message, size_t limit);
void outbox_advance(Outbox *outbox, size_t size);
void outbox_clear(Outbox *outbox);

static inline size_t outbox_size(const Outbox *outbox)
{
    return outbox->text.size - outbox->written;
}

static inline const char *outbox_next(const Outbox *outbox)
{
    return outbox->text.data + outbox->written;
}
