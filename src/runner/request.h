/* The body of `POST /run_code`, checked. */
#pragma once

#include "base/json.h"
#include "runner/language.h"

enum {
    JOB_MAX_FILES = 10000,
    JOB_MAX_FETCHED = 1000,
    /* Of a whole request, and of all fetched files. */
    JOB_MAX_BYTES = 64 * MIB,
};

typedef struct {
    const char *data;
    size_t size;
} Span;

typedef struct {
    json_t *json; /* holds the strings */
    const char *language_name;
    const Language *language;
    Span code;
    Span input;
    /* As asked, and so not yet lowered to the ceiling. */
    uint64_t compile_timeout_us;
    uint64_t run_timeout_us;
    uint64_t memory; /* 0 if it asks for no limit */
    Buf files;       /* a bundle */
    Strings fetch;
} JobRequest;

/* A mistake has the code "request". Free it in any case. */
int job_request_parse(JobRequest *request, const char *body, size_t size, Error *err);
void job_request_free(JobRequest *request);
