/*
 * The reply of shell and python. In its text our own lines come first and the program's output
 * last, so nothing that a program prints can pass for one of them.
 */
#pragma once

#include "sandbox/result.h"
#include "tools/run/changed.h"

/* For a Tool's result_schema. */
#define REPORT_SCHEMA_FIELDS                                                                       \
    "\"status\": {\"type\": \"string\"}, \"exit_code\": {\"type\": [\"integer\", \"null\"]},"      \
    "\"signal\": {\"type\": [\"integer\", \"null\"]}, \"limit\": {\"type\": [\"string\", "         \
    "\"null\"]},"                                                                                  \
    "\"stdout\": {\"type\": \"string\"}, \"stdout_file\": {\"type\": [\"string\", \"null\"]},"     \
    "\"stderr\": {\"type\": \"string\"}, \"stderr_file\": {\"type\": [\"string\", \"null\"]},"     \
    "\"files\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}},"                         \
    "\"files_truncated\": {\"type\": \"boolean\"}, \"images\": {\"type\": \"array\"},"             \
    "\"denied\": {\"type\": \"array\"}, \"warnings\": {\"type\": \"array\"}"

/* Ends the search, and cuts the Result's output down. A Result of NULL gives NULL. */
json_t *report_reply(Toolbox *toolbox, Result *result, ChangeSearch *search);

/* Adds a line that the model should read. */
void report_warn(Result *result, const char *text);
/* The same, once the reply is made. */
void report_add_note(json_t *reply, const Error *problem);
/* Adds a line for each entry of a Result's `denied`. */
void report_add_denied(Buf *text, const json_t *denied);
/* Adds a heading and the output, unless there is none. */
void report_add_output(Buf *text, const char *name, const Buf *output);
