/* What the file tools share. They do their work inside the walls, so they see what a shell sees. */
#pragma once

#include "sandbox/process.h"
#include "tools/parts.h"

/* Makes a leading "~" the home inside, as a shell would. */
const char *inside_expand(const Toolbox *toolbox, const char *path, Arena *arena);
/* The argument `path`, expanded; "" if there is none. */
const char *inside_path(const Toolbox *toolbox, const ToolCall *call, Arena *arena);

/* A Command of our own, with limits that suit one: the policy's are for the model's code. */
Command *inside_command(const Toolbox *toolbox, const char *const *argv, Error *err);
/* Says why such a command did not end by itself, or returns 0 if it did. */
int inside_check_end(const Result *result, Error *err);

/*
 * Runs a built-in command whose first argument is a path. Its output is split into `head` and
 * `rest`. `verb` is for the message, as in "cannot read PATH".
 */
typedef struct {
    const char *const *argv;
    const char *verb;
    void *head;
    size_t head_size;
    Buf *rest;
} Query;

int inside_run(Toolbox *toolbox, const ToolCall *call, const Query *query, Error *err);

/* Gives an Error that has an errno the way out that is open to a model. Returns NULL. */
json_t *inside_advise(Error *err);
