/* The keeper's part of the reply of shell and python. hutch-tools does the rest: see render.h. */
#pragma once

#include "sandbox/result.h"
#include "tools/changed/search.h"

/* For a Tool's result_schema. */
#define JOB_SCHEMA_FIELDS "\"id\": {\"type\": \"integer\"}, \"running\": {\"type\": \"boolean\"}"
#define NOTE_SCHEMA_FIELDS                                                                         \
    "\"warnings\": {\"type\": \"array\"}, \"changes\": {\"type\": [\"object\", \"null\"]}"
#define REPORT_SCHEMA_FIELDS                                                                       \
    "\"status\": {\"type\": \"string\"}, \"exit_code\": {\"type\": [\"integer\", \"null\"]},"      \
    "\"signal\": {\"type\": [\"integer\", \"null\"]}, \"limit\": {\"type\": [\"string\", "         \
    "\"null\"]},"                                                                                  \
    "\"stdout\": {\"type\": \"string\"}, \"stdout_file\": {\"type\": [\"string\", \"null\"]},"     \
    "\"stderr\": {\"type\": \"string\"}, \"stderr_file\": {\"type\": [\"string\", \"null\"]},"     \
    "\"files\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}},"                         \
    "\"files_truncated\": {\"type\": \"boolean\"}, \"images\": {\"type\": \"array\"},"             \
    "\"denied\": {\"type\": \"array\"}, " NOTE_SCHEMA_FIELDS

/* Ends the search. A Result of NULL gives NULL. `figures` is an array of json_raw, or NULL. */
json_t *report_reply(Toolbox *toolbox, const Result *result, ChangeSearch *search, json_t *figures);
/* One of the "streams" of render.h. */
json_t *report_stream(const char *key, const char *heading, const Output *output);

/* Adds a line that the model should read. */
void report_warn(Result *result, const char *text);
/* Adds a line for each entry of a Result's `denied`. */
void report_add_denied(Buf *text, const json_t *denied);
/* Adds a line for each of its `warnings`, but for those that every command of the sandbox has. */
void report_add_news(Buf *text, const Toolbox *toolbox, const json_t *warnings);
