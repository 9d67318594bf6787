/* What jansson lacks for our data: bytes that are not UTF-8, and files as people save them. */
#pragma once

#include <jansson.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/vec.h"

static inline void json_release(json_t **value)
{
    json_decref(*value);
}

#define AUTO_JSON CLEANUP(json_release)

/* A string for people to read: invalid bytes become U+FFFD. json_text(NULL) is null. */
json_t *json_text(const char *text);
json_t *json_text_sized(const char *data, size_t size);
json_t *json_texts(const Strings *texts);

/* A value that keeps every byte: a string where it is UTF-8, else {"base64": "..."}. */
json_t *json_exact(const char *text);
bool json_is_exact(const json_t *value);
/* Adds such a value's bytes. Returns false for any other value, or one that holds a NUL. */
bool json_add_exact(Buf *out, const json_t *value);

/* The string under `key`, or NULL. */
const char *json_get_text(const json_t *object, const char *key);
/* These give false, 0 and NULL for a value that is missing or of another type. */
bool json_get_flag(const json_t *object, const char *key);
json_int_t json_get_integer(const json_t *object, const char *key);
const char *json_text_at(const json_t *array, size_t index);
/* The object under `key`, which replaces any other value there. NULL if memory runs out. */
json_t *json_ensure_object(json_t *object, const char *key);
bool json_array_has(const json_t *array, const json_t *value);
/* Whether it is a string without a NUL. */
bool json_is_text(const json_t *value);
/* Whether only one of the objects has the key, or they have different values there. */
bool json_differ_at(const json_t *a, const json_t *b, const char *key);

/* {"code", "message", "fix"}, and back. Reading returns -1, like `fail`. */
json_t *json_from_error(const Error *err);
int json_to_error(const json_t *object, Error *err);
/* With "errno" too, for another process of ours. */
json_t *json_from_error_with_errno(const Error *err);

/*
 * Parses a document in UTF-8 or UTF-16 and refuses duplicate keys.
 * A failure has the code `code` and starts with "name:line:column: ".
 */
json_t *json_parse(const char *data, size_t size, const char *name, const char *code, Error *err);
/* That failure, for a caller who has given jansson the UTF-8 document itself. Returns -1. */
int json_explain(const char *document, json_error_t *problem, const char *name, const char *code,
                 Error *err);

enum {
    JSON_MAX_COST = 128 * MIB
};

/*
 * About how much memory the values of this text take once jansson has parsed it, besides the bytes
 * of its strings. That can be 100 times its size: "{}," becomes a hash table.
 */
uint64_t json_cost(const char *data, size_t size);
/* Call it before parsing what a stranger sent. Past JSON_MAX_COST the error is "too_large". */
int json_check_cost(const char *data, size_t size, Error *err);

/* Finds where a key of the outermost object stands in a UTF-8 document that parses. */
void json_locate_key(const char *document, const char *key, int *line, int *column);

/* Adds the value on one line, or indented. DEL and C1 controls are escaped, for terminals. */
void json_add(Buf *out, const json_t *value, bool indented);
