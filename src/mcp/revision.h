/* The revisions of the Model Context Protocol, and what differs between them. */
#pragma once

#include "base/json.h"

enum {
    REVISION_STATELESS = 1 << 0, /* no `initialize`: each request says what it speaks */
    REVISION_BATCHES = 1 << 1,
    REVISION_AUDIO = 1 << 2,
    REVISION_LINKS = 1 << 3, /* content of the type "resource_link" */
};

typedef struct {
    const char *name;
    unsigned traits;
} Revision;

/* NULL if the value names none that we speak, in that manner. */
const Revision *revision_find(const json_t *name, bool stateless);
const Revision *revision_newest(bool stateless);
/* The names, newest first. */
json_t *revision_names(bool stateless);

/* Turns the content of a tool's reply that the revision does not know into text. */
void revision_adapt_content(const Revision *revision, json_t *content);
