/*
 * The reply of shell and python. In its text our own lines come first and the program's output
 * last, so nothing that a program prints can pass for one of them.
 */
#pragma once

#include "sandbox/result.h"
#include "tools/changed/search.h"

/* For a Tool's result_schema. */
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

/* Ends the search, and cuts the Result's output down. A Result of NULL gives NULL. */
json_t *report_reply(Toolbox *toolbox, Result *result, ChangeSearch *search);

/*
 * The reply of a tool that has saved a file, with the warnings and `changes` of the save's Result:
 * the file may be one whose changes are held for the user's review. Takes `structured`.
 */
json_t *report_file_reply(const Toolbox *toolbox, Buf *text, const Result *result,
                          json_t *structured);

/* Adds a line that the model should read. */
void report_warn(Result *result, const char *text);
/* The same, once the reply is made. */
void report_add_note(json_t *reply, const Error *problem);
/* Adds a line for each entry of a Result's `denied`. */
void report_add_denied(Buf *text, const json_t *denied);
/* Adds a line for each of its `warnings`, but for those that every command of the sandbox has. */
void report_add_news(Buf *text, const Toolbox *toolbox, const json_t *warnings);
/* Adds a heading and the output, unless there is none. */
void report_add_output(Buf *text, const char *name, const Buf *output);
