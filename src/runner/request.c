#include "runner/request.h"

#include <limits.h>

#include "base/text.h"
#include "wire/bundle.h"

#define DEFAULT_TIMEOUT_US (10 * (uint64_t)1000000)
#define NOTEBOOK_TIMEOUT_US (45 * (uint64_t)1000000)
/* Far above any ceiling, and far below where a sum could overflow. */
#define LARGEST_NUMBER 1e17

/* NULL if it is missing or null, which mean the same. */
static json_t *field(const JobRequest *request, const char *name)
{
    json_t *value = json_object_get(request->json, name);
    return json_is_null(value) ? NULL : value;
}

static int read_span(const JobRequest *request, const char *name, Span *out, Error *err)
{
    const json_t *value = field(request, name);
    if (value && !json_is_string(value))
        return fail(err, "request", "\"%s\" must be a string", name);
    *out = (Span){json_string_value(value) ?: "", json_string_length(value)};
    return 0;
}

static int find_language(JobRequest *request, const Languages *languages, const char *name,
                         Error *err)
{
    request->language = name ? language_find(languages, name) : NULL;
    if (request->language)
        return 0;
    AUTO_BUF Buf known = {0};
    language_list(languages, &known);
    if (name)
        fail(err, "request", "hutch does not know the language \"%.40s\"", name);
    else
        fail(err, "request", "\"language\" must be the name of a language");
    return with_fix(err, "use one of %s", buf_text(&known));
}

static uint64_t whole_number(double number)
{
    return (uint64_t)MAX(MIN(number + 0.5, LARGEST_NUMBER), 1);
}

/* Leaves the default in place if there is none. */
static int read_timeout(const JobRequest *request, const char *name, uint64_t *out_us, Error *err)
{
    const json_t *value = field(request, name);
    double seconds = json_number_value(value);
    if (value && seconds <= 0)
        return fail(err, "request", "\"%s\" must be a number of seconds above 0", name);
    *out_us = value ? whole_number(seconds * 1e6) : *out_us;
    return 0;
}

static int read_memory(JobRequest *request, Error *err)
{
    const json_t *value = field(request, "memory_limit_MB");
    double megabytes = json_number_value(value);
    if (value && !json_is_number(value))
        return fail(err, "request", "\"memory_limit_MB\" must be a number; -1 is the server's own");
    request->memory = megabytes > 0 ? whole_number(megabytes * (double)MIB) : 0;
    return 0;
}

static int check_path(const char *name, const char *path, Error *err)
{
    if (!*path)
        return fail(err, "request", "\"%s\" has an empty path", name);
    if (strlen(path) >= PATH_MAX)
        return fail(err, "request", "a path in \"%s\" may have at most %d bytes", name,
                    PATH_MAX - 1);
    return 0;
}

static int add_file(JobRequest *request, const char *path, const json_t *content, Error *err)
{
    /* SandboxFusion passes over both, and its data sets rely on that. */
    if (json_is_null(content) || strstr(path, "IGNORE_THIS_FILE"))
        return 0;
    if (check_path("files", path, err) < 0)
        return -1;
    AUTO_BUF Buf bytes = {0};
    if (!json_is_text(content) || !base64_add_decoded(&bytes, json_string_value(content)))
        return fail(err, "request", "the content of \"%.200s\" in \"files\" must be base64", path);
    bundle_add(&request->files, path, buf_text(&bytes), bytes.size);
    return bytes.failed || request->files.failed ? fail_memory(err) : 0;
}

static int read_files(JobRequest *request, Error *err)
{
    json_t *files = field(request, "files");
    if (files && !json_is_object(files))
        return fail(err, "request", "\"files\" must be an object of paths and base64 contents");
    if (json_object_size(files) > JOB_MAX_FILES)
        return fail(err, "request", "\"files\" may have at most %d entries", JOB_MAX_FILES);
    for (void *at = json_object_iter(files); at; at = json_object_iter_next(files, at))
        if (add_file(request, json_object_iter_key(at), json_object_iter_value(at), err) < 0)
            return -1;
    return 0;
}

static int read_fetch(JobRequest *request, Error *err)
{
    const json_t *paths = field(request, "fetch_files");
    if (paths && !json_is_array(paths))
        return fail(err, "request", "\"fetch_files\" must be a list of paths");
    if (json_array_size(paths) > JOB_MAX_FETCHED)
        return fail(err, "request", "\"fetch_files\" may have at most %d paths", JOB_MAX_FETCHED);
    for (size_t i = 0; i < json_array_size(paths); i++) {
        if (!json_is_text(json_array_get(paths, i)))
            return fail(err, "request", "entry %zu of \"fetch_files\" is not a path", i);
        const char *path = json_text_at(paths, i);
        if (check_path("fetch_files", path, err) < 0)
            return -1;
        if (!strings_contain(&request->fetch, path))
            vec_push(&request->fetch, path);
    }
    return request->fetch.failed ? fail_memory(err) : 0;
}

/* Not json_parse: code and input may hold a NUL, and a number may be of any size. */
static int read_object(JobRequest *request, const char *body, size_t size, Error *err)
{
    if (size > JOB_MAX_BYTES)
        return fail(err, "request", "a request may have at most %d bytes", JOB_MAX_BYTES);
    if (json_check_cost(body, size, err) < 0) {
        error_set_code(err, "request");
        return -1;
    }
    json_error_t problem;
    size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
    request->json = json_loadb(body ?: "", size, flags | JSON_DECODE_ANY, &problem);
    if (!request->json)
        return fail(err, "request", "the request is not valid JSON at byte %d: %s",
                    problem.position, problem.text);
    return json_is_object(request->json)
               ? 0
               : fail(err, "request", "the request must be a JSON object");
}

static int read_program(JobRequest *request, const Languages *languages, Error *err)
{
    const json_t *language = field(request, "language");
    const char *name = json_is_text(language) ? json_string_value(language) : NULL;
    if (!field(request, "code"))
        return fail(err, "request", "\"code\" is missing");
    request->compile_timeout_us = request->run_timeout_us = DEFAULT_TIMEOUT_US;
    if (find_language(request, languages, name, err) < 0 ||
        read_span(request, "code", &request->code, err) < 0 ||
        read_span(request, "stdin", &request->input, err) < 0 ||
        read_timeout(request, "compile_timeout", &request->compile_timeout_us, err) < 0)
        return -1;
    return read_timeout(request, "run_timeout", &request->run_timeout_us, err);
}

static json_t *read_strings(const JobRequest *request, const char *name, Error *err)
{
    json_t *list = field(request, name);
    bool is_valid = json_is_array(list) && json_array_size(list) <= JOB_MAX_INPUTS;
    for (size_t i = 0; is_valid && i < json_array_size(list); i++)
        is_valid = json_is_string(json_array_get(list, i));
    if (!is_valid)
        fail(err, "request", "\"%s\" must be a list of at most %d strings", name, JOB_MAX_INPUTS);
    return is_valid ? list : NULL;
}

static int read_inputs(JobRequest *request, Error *err)
{
    if (field(request, "stdin"))
        return fail(err, "request", "\"inputs\" takes the place of \"stdin\" here");
    const json_t *list = read_strings(request, "inputs", err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *input = json_array_get(list, i);
        if (!vec_push(&request->inputs,
                      (Span){json_string_value(input), json_string_length(input)}))
            return fail_memory(err);
    }
    return list ? 0 : -1;
}

static int read_notebook(JobRequest *request, const Languages *languages, Error *err)
{
    const json_t *kernel = field(request, "kernel");
    if (kernel && !(json_is_text(kernel) && same(json_string_value(kernel), "python3")))
        return fail(err, "request", "\"kernel\" must be \"python3\"");
    const json_t *each = field(request, "cell_timeout");
    bool has_none = json_is_number(each) && json_number_value(each) == 0;
    request->code = request->input = (Span){""};
    request->compile_timeout_us = request->run_timeout_us = NOTEBOOK_TIMEOUT_US;
    if (!(request->cells = read_strings(request, "cells", err)) ||
        (!has_none && read_timeout(request, "cell_timeout", &request->cell_timeout_us, err) < 0) ||
        read_timeout(request, "total_timeout", &request->run_timeout_us, err) < 0)
        return -1;
    return find_language(request, languages, "python", err);
}

int job_request_parse(JobRequest *request, RequestKind kind, const Languages *languages, Span body,
                      Error *err)
{
    *request = (JobRequest){0};
    if (read_object(request, body.data, body.size, err) < 0 ||
        (kind == REQUEST_JUPYTER ? read_notebook : read_program)(request, languages, err) < 0 ||
        (kind == REQUEST_MANY && read_inputs(request, err) < 0) || read_memory(request, err) < 0 ||
        read_files(request, err) < 0)
        return -1;
    return read_fetch(request, err);
}

void job_request_free(JobRequest *request)
{
    json_decref(request->json);
    buf_free(&request->files);
    vec_free(&request->fetch);
    vec_free(&request->inputs);
}
