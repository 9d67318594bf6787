#include "workspace/asker.h"

#include <stdio.h>
#include <time.h>

#include "base/export.h"
#include "os/wakeup.h"
#include "policy/network/verdict.h"
#include "workspace/handle.h"
#include "workspace/log.h"
#include "workspace/network.h"
#include "workspace/operation.h"
#include "workspace/run.h"

struct hutch_asker {
    Store *store;
    Sandbox *workspace;
    LogReader reader;
};

Asker *asker_new(const Store *store, Error *err)
{
    CLEANUP(policy_release) Policy *policy = record_read_policy(store, err);
    if (!policy)
        return NULL;
    if (!policy_flag(policy, OPT_ASK)) {
        fail(err, "usage", "this sandbox asks no questions");
        with_fix(err, "start it with --ask");
        return NULL;
    }
    AUTO_ASKER Asker *asker = malloc(sizeof *asker);
    if (!asker) {
        fail_memory(err);
        return NULL;
    }
    *asker = (Asker){store_open(store->state, store->name, err)};
    asker->reader = LOG_READER(asker->store);
    asker->workspace = asker->store ? handle_attach_unowned(asker->store, err) : NULL;
    return asker->workspace ? TAKE(asker) : NULL;
}

void hutch_asker_free(Asker *asker)
{
    if (!asker)
        return;
    log_reader_close(&asker->reader);
    sandbox_close(asker->workspace);
    store_close(asker->store);
    free(asker);
}

static bool is_undecided(const Asker *asker, const Endpoint *host)
{
    Error ignored;
    AUTO_RULES Rules rules = {0};
    CLEANUP(policy_release) Policy *policy = record_read_policy(asker->store, &ignored);
    return policy && workspace_add_hosts(asker->store, policy, &ignored) == 0 &&
           rules_add_policy(&rules, policy, &ignored) == 0 && rules_may_ask(&rules, host);
}

/* The command has chosen the name. Parsed and spelled anew, it is one host and never a pattern. */
static bool read_question(const Asker *asker, const json_t *event, HostQuestion *question)
{
    const char *target = json_get_text(event, "target") ?: "";
    json_int_t left = json_integer_value(json_object_get(event, "expires")) - time(NULL);
    Endpoint host;
    if (!same(json_get_text(event, "event"), "question") || left <= 0 ||
        !endpoint_parse(target, strlen(target), &host) || !host.port || !is_undecided(asker, &host))
        return false;
    snprintf(question->host, sizeof question->host, "%s", endpoint_text(&host).text);
    question->seconds_left = (int)left;
    return true;
}

bool asker_next(Asker *asker, HostQuestion *question)
{
    for (;;) {
        AUTO_JSON json_t *event = log_next(&asker->reader, "\"question\"");
        if (!event || read_question(asker, event, question))
            return event != NULL;
    }
}

int asker_answer(Asker *asker, const char *host, bool allows, Error *err)
{
    return operation_status(workspace_operate(asker->workspace, "allow", host,
                                              json_pack("{sb}", "deny", !allows), err));
}

/* The public functions */

Asker *hutch_asker_new(Sandbox *sandbox, Error **error)
{
    Error err;
    AUTO_STORE Store *store = workspace_store(sandbox, &err);
    return export_pointer(store ? asker_new(store, &err) : NULL, &err, error);
}

Asker *hutch_process_asker(Process *process, Error **error)
{
    Error err;
    const Store *store = run_store(process);
    if (!store)
        fail(&err, "usage", "this is no running command of hutch_spawn with the option \"ask\"");
    return export_pointer(store ? asker_new(store, &err) : NULL, &err, error);
}

int hutch_asker_serve(Asker *asker, hutch_ask_callback callback, void *context, int timeout_ms,
                      Error **error)
{
    Error err;
    HostQuestion question;
    uint64_t deadline_us = deadline_in_ms(timeout_ms);
    while (!log_has_ended(asker->store)) {
        if (asker_next(asker, &question)) {
            int answer = callback(context, question.host);
            if ((answer == HUTCH_ALLOW || answer == HUTCH_DENY) &&
                asker_answer(asker, question.host, answer == HUTCH_ALLOW, &err) < 0 &&
                !log_has_ended(asker->store))
                return error_export(&err, error);
            continue;
        }
        int left_ms = ms_until(deadline_us);
        if (left_ms == 0)
            return HUTCH_AGAIN;
        wait_readable(-1, -1, left_ms < 0 ? LOG_POLL_MS : MIN(left_ms, LOG_POLL_MS));
    }
    return 0;
}
