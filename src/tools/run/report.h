/* The keeper's part of the reply of shell and python. hutch-tools does the rest: see render.h. */
#pragma once

#include "sandbox/result.h"
#include "tools/changed/search.h"
#include "tools/tool.h"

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

/* What Python has sent besides its output, as JSON text in json_raw. Either may be NULL. */
typedef struct {
    json_t *results; /* an array */
    json_t *exception;
    bool is_cell; /* then the reply has both fields, also if they are empty */
} Shown;

/* Ends the search. A Result of NULL gives NULL. `shown` may be NULL. */
json_t *report_reply(Toolbox *toolbox, const ToolCall *call, const Result *result,
                     ChangeSearch *search, const Shown *shown);
/* One of the "streams" of render.h, for a reply with `room` for that many characters. */
json_t *report_stream(const char *key, const char *heading, const Output *output, size_t room);

/* Adds a line that the model should read. */
void report_warn(Result *result, const char *text);
/* Adds a line for each entry of a Result's `denied`. */
void report_add_denied(Buf *text, const json_t *denied);
/* Adds a line for each of its `warnings`, but for those that every command of the sandbox has. */
void report_add_news(Buf *text, const Toolbox *toolbox, const json_t *warnings);
