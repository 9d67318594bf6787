/* POST /run_code, as SandboxFusion has it. */
#include "http/api/api.h"
#include "runner/runner.h"

int api_run_code(HttpCall *call, Error *err)
{
    const Site *site = call_site(call);
    if (!site->runner) {
        *err = site->runner_problem;
        return -1;
    }
    size_t size = 0;
    const char *body = call_body(call, &size);
    AUTO_JSON_WRITER JsonWriter reply = call_json_writer(call);
    if (runner_run(site->runner, body, size, call_cancel_fd(call), &reply, err) < 0)
        return -1;
    return call_reply_written(call, &reply, err);
}
