/* The routes of jobs: SandboxFusion's, and one for a program with many inputs. */
#include "http/api/api.h"
#include "runner/runner.h"

static int run_job(HttpCall *call, RequestKind kind, Error *err)
{
    const Site *site = call_site(call);
    if (!site->runner) {
        *err = site->runner_problem;
        return -1;
    }
    Span body = {0};
    body.data = call_body(call, &body.size);
    AUTO_JSON_WRITER JsonWriter reply = call_json_writer(call);
    if (runner_run(site->runner, kind, body, call_cancel_fd(call), &reply, err) < 0)
        return -1;
    return call_reply_written(call, &reply, err);
}

int api_run_code(HttpCall *call, Error *err)
{
    return run_job(call, REQUEST_CODE, err);
}

int api_run_many(HttpCall *call, Error *err)
{
    return run_job(call, REQUEST_MANY, err);
}

int api_run_jupyter(HttpCall *call, Error *err)
{
    return run_job(call, REQUEST_JUPYTER, err);
}

int api_ping(HttpCall *call, Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_puts(&text, "\"pong\"");
    return call_reply(call, 200, TYPE_JSON, &text, err);
}
