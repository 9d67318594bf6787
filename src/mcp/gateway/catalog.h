/*
 * A server's tools and replies, made fit to pass on. A server runs inside the sandbox and may say
 * anything, while a client that meets one bad entry refuses the whole list, with our own tools.
 */
#pragma once

#include "base/json.h"

enum {
    CATALOG_MAX_TOOLS = 1000,
    CATALOG_MAX_SIZE = 4 * MIB,
    CATALOG_MAX_COST = 48 * MIB, /* see json_cost */
    CATALOG_MAX_NAME = 128,      /* with the prefix */
};

/* Start it as {0}. */
typedef struct {
    json_t *tools;     /* entries of tools/list */
    json_t *originals; /* the server's own name for each */
    size_t size;
    uint64_t cost;
} Catalog;

/* Adds a page of the server's list. A line for each tool that is left out goes to `notes`. */
int catalog_add(Catalog *catalog, const char *prefix, const json_t *page, Buf *notes, Error *err);
/*
 * After the last page: takes out what the server's "enabled_tools" and "disabled_tools" leave out,
 * so that it can be neither listed nor called. A name there that is no tool's gets a note.
 */
void catalog_filter(Catalog *catalog, const json_t *server, Buf *notes);
void catalog_free(Catalog *catalog);

#define AUTO_CATALOG CLEANUP(catalog_free)

/* A reply in the shape of tools/reply.h, from the result of the server's tools/call. */
json_t *catalog_reply(const json_t *result, Error *err);
