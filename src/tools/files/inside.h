/*
 * What the file tools share. They run in hutch-tools, and the keeper reads, writes and runs for
 * them inside the walls, so they see what a shell sees.
 */
#pragma once

#include "tools/confined/channel.h"
#include "tools/delegate.h"

/* The other end of CONFINED_FD. */
extern Channel host_channel;

/* Serves ASK_TOOL: {"name", "arguments", "HOME", "PATH"}. */
json_t *inside_run_tool(void *context, const json_t *request, Error *err);

/* "HOME" or "PATH", as commands have it. */
const char *inside_variable(const char *name);
/* Makes a leading "~" the home inside, as a shell would. */
const char *inside_expand(const char *path, Arena *arena);
/* The argument `path`, expanded; "" if there is none. */
const char *inside_path(const ToolCall *call, Arena *arena);

/* As file_load and file_stat. */
int inside_load(const char *path, Buf *out, size_t limit, Error *err);
json_t *inside_stat(const char *path, Error *err);
/* Gives what inside_saved_reply needs, and "is_private" for a file in the private home. */
json_t *inside_save(const char *path, const Buf *content, Error *err);
/* With the save's warnings and `changes`: it may be held for review. Takes `structured`. */
json_t *inside_saved_reply(const json_t *saved, Buf *text, json_t *structured);

/*
 * Runs a built-in command whose first argument is a path. What it sends is split into `head` and
 * `rest`. `verb` is for the message, as in "cannot read PATH".
 */
typedef struct {
    const char *const *argv;
    const char *verb;
    void *head;
    size_t head_size;
    Buf *rest;
} Query;

int inside_query(const Query *query, Error *err);

typedef struct {
    const char *const *argv;
    const char *variable; /* NAME=VALUE */
    const char *cwd;      /* this and the next may be NULL */
    const Buf *input;
    /* Sees each piece of stdout. Returning false cancels the program. */
    bool (*sink)(void *context, const char *data, size_t size);
    void *context;
} ProgramRun;

/* Returns the exit code, or -1 if the program did not end by itself. `errors` gets its stderr. */
int inside_run(const ProgramRun *run, Buf *errors, Error *err);

/* Gives an Error that has an errno the way out that is open to a model. Returns NULL. */
json_t *inside_advise(Error *err);
