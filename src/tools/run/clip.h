/* Cutting output down to what a reply has room for. */
#pragma once

#include "sandbox/result.h"
#include "tools/parts.h"

/* How many characters that is, if each invalid byte counts as one. It stops counting past `most`.
 */
size_t count_characters(const char *data, size_t size, size_t most);
/* How many bytes the first `count` characters take. */
size_t characters_size(const char *data, size_t size, size_t count);

/*
 * If it has more than `room` characters, saves it inside and keeps head and tail around a line
 * that says where. Returns that path as JSON, or null.
 */
json_t *clip_output(Toolbox *toolbox, Output *output, size_t room);
