#include "runner/jupyter.h"

#include "runner/reply.h"
#include "wire/bundle.h"

/* jupyter.py has the same three. */
#define ORDERS "../cells.json"
#define REPORT "../report.json"
enum {
    EXIT_NO_IPYTHON = 69
};

static const char driver[] = {
#include "runner/jupyter.py.h"
    '\0'};

int jupyter_adapt(JobRequest *request, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_JSON json_t *orders = json_pack("{sO sf}", "cells", request->cells, "cell_timeout",
                                         (double)request->cell_timeout_us / 1e6);
    json_add(&text, orders, false);
    bundle_add(&request->files, ORDERS, buf_text(&text), text.size);
    request->code = (Span){driver, sizeof driver - 1};
    /* It goes first, so that other files cannot leave it no room. */
    AUTO_VEC Strings asked = request->fetch;
    request->fetch = (Strings){0};
    vec_push(&request->fetch, REPORT);
    vec_each (path, &asked)
        vec_push(&request->fetch, *path);
    return !orders || text.failed || request->files.failed || request->fetch.failed
               ? fail_memory(err)
               : 0;
}

static bool is_list_of_objects(const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_is_object(json_array_get(list, i)))
            return false;
    return json_is_array(list);
}

/* A cell's code can write the report, and must not be able to break the client's parsing. */
json_t *jupyter_read_cells(Span report)
{
    Error err;
    if (json_check_cost(report.data, report.size, &err) < 0)
        return NULL;
    AUTO_JSON json_t *cells = json_loadb(report.data, report.size, JSON_ALLOW_NUL, NULL);
    for (size_t i = 0; i < json_array_size(cells); i++) {
        const json_t *cell = json_array_get(cells, i);
        if (json_object_size(cell) != 4 || !json_is_string(json_object_get(cell, "stdout")) ||
            !json_is_string(json_object_get(cell, "stderr")) ||
            !is_list_of_objects(json_object_get(cell, "display")) ||
            !is_list_of_objects(json_object_get(cell, "error")))
            return NULL;
    }
    return json_is_array(cells) ? TAKE(cells) : NULL;
}

static json_t *cells_of(const JobRun *run)
{
    Unpacker bundle = unpack_start(run->own.fetch ? &run->own.fetch->output[0].kept : &(Buf){0});
    BundleFile file;
    return bundle_next(&bundle, &file) && same(file.path, REPORT)
               ? jupyter_read_cells((Span){file.data, file.size})
               : NULL;
}

void jupyter_reply(JsonWriter *out, const JobRequest *request, const JobRun *run)
{
    const Result *result = run->own.run;
    AUTO_JSON json_t *cells = cells_of(run);
    json_t *summary = reply_summary(request, run);
    if (!cells && result && result->exit_code == EXIT_NO_IPYTHON)
        json_object_update_new(summary, json_pack("{ss ss}", "status", "SandboxError", "message",
                                                  "/run_jupyter needs IPython; install it for the "
                                                  "Python that jobs use"));
    else if (!cells && step_succeeded(result))
        json_object_update_new(summary, json_pack("{ss ss}", "status", "Failed", "message",
                                                  "the cells' output is too large, or was lost"));
    json_object_set_new(summary, "cells", TAKE(cells) ?: json_array());
    if (!result)
        json_object_set_new(summary, "driver", json_null());
    json_write_open(out, NULL, summary);
    reply_write_step(out, "driver", result);
    reply_write_files(out, &(Strings){request->fetch.items + 1, request->fetch.count - 1},
                      run->own.fetch);
    json_write_close(out);
}
