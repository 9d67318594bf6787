/* The body of a job's request, checked. */
#pragma once

#include "base/json.h"
#include "runner/language.h"

enum {
    JOB_MAX_FILES = 10000,
    JOB_MAX_FETCHED = 1000,
    JOB_MAX_INPUTS = 10000,
    /* Of a whole request, and of all fetched files. */
    JOB_MAX_BYTES = 64 * MIB,
};

typedef struct {
    const char *data;
    size_t size;
} Span;

typedef enum {
    REQUEST_CODE,    /* POST /run_code */
    REQUEST_MANY,    /* POST /v1/run_many */
    REQUEST_JUPYTER, /* POST /run_jupyter */
} RequestKind;

typedef struct {
    json_t *json; /* holds the strings */
    const Language *language;
    Span code;
    Span input;
    VEC(Span) inputs; /* in its place, for REQUEST_MANY */
    /* As asked, and so not yet lowered to the ceiling. */
    uint64_t compile_timeout_us;
    uint64_t run_timeout_us;
    uint64_t memory; /* 0 if it asks for no limit */
    Buf files;       /* a bundle */
    Strings fetch;

    /* For REQUEST_JUPYTER, which has no code. */
    json_t *cells;
    uint64_t cell_timeout_us; /* 0 for none */
} JobRequest;

/* A mistake has the code "request". Free it in any case. */
int job_request_parse(JobRequest *request, RequestKind kind, const Languages *languages, Span body,
                      Error *err);
void job_request_free(JobRequest *request);
