/* Reading a request's JSON. What is wrong with it has the code "request". */
#pragma once

#include "http/call.h"

/* An empty body stands for {}. Strings may hold NUL. */
json_t *body_parse(const char *text, size_t size, Error *err);
json_t *body_object(HttpCall *call, Error *err);
/* The same, with no other keys than these, which end with NULL. */
json_t *body_with_keys(HttpCall *call, const char *const *keys, Error *err);

/* A string without a NUL, or NULL. `what` names the value in the message. */
const char *body_text(const json_t *value, const char *what, Error *err);
/* Adds the strings of an array that is not empty. They stay the array's. */
int body_texts(const json_t *value, const char *what, Strings *out, Error *err);
int body_flag(const json_t *value, const char *what, bool *out, Error *err);

/* Says that the failure in `err` is the request's fault. Returns -1. */
int blame_request(Error *err);
