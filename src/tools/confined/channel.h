/*
 * The socket between hutch-tools and the process that started it, its host. hutch-tools parses what
 * a sandbox could have written. It has no other descriptor and can get none, so it asks the host
 * for whatever it needs from the sandbox:
 *
 *     host ── TOOL {"name": "edit", ...} ──▶ hutch-tools
 *          ◀── LOAD ──   ── ANSWER ──▶
 *          ◀── SAVE ──   ── ANSWER ──▶
 *          ◀── ANSWER: the reply, as JSON text that the host passes on unread
 *
 * Each frame is one value of wire/value.h. Each request gets an ANSWER or a FAILURE. While either
 * side waits for that, it serves the requests that are in its table for this wait, and no others.
 */
#pragma once

#include "wire/value.h"

enum {
    CONFINED_FD = 3 /* in hutch-tools */
};

typedef enum {
    CHANNEL_ANSWER,
    CHANNEL_FAILURE,

    /* To hutch-tools. */
    ASK_TOOL,        /* run a file tool: tools/files/inside.h */
    ASK_RENDER,      /* make a command's reply: tools/run/render.h */
    ASK_TAKE_OUTPUT, /* a piece of an ASK_RUN's stdout; the answer is whether to go on */
    ASK_SKILL,       /* parse a SKILL.md: [path, content] */
    ASK_MESSAGE,     /* parse a line from an MCP server */
    ASK_ENV_FILE,    /* parse a server's "envFile" */

    /* To the keeper, which does each inside the sandbox: tools/delegate.c. */
    ASK_LOAD,
    ASK_SAVE,
    ASK_STAT,
    ASK_QUERY,
    ASK_RUN,
    ASK_SAVE_OUTPUT,

    ASK_SHOWN, /* to hutch-tools: parse what Python has shown: tools/run/shown.h */

    CHANNEL_TYPES,
} ChannelType;

typedef struct {
    json_t *(*const *handlers)(void *context, const json_t *request, Error *err); /* by type */
    void *context;
} Served;

typedef json_t *(*const HandlerTable[CHANNEL_TYPES])(void *context, const json_t *request,
                                                     Error *err);

typedef struct {
    int socket;
    bool is_host;   /* so the other side gets only so much time and room for a message */
    bool is_broken; /* the other side has ended, hangs or is out of turn; every call fails */
} Channel;

/* Sends a request, whose reference it takes, and waits for the answer. `served` may be NULL. */
json_t *channel_ask(Channel *channel, ChannelType type, json_t *request, const Served *served,
                    Error *err);
/* Waits for one request, and answers it. */
void channel_serve(Channel *channel, const Served *served);
