#include "workspace/listed_run.h"

#include <stdio.h>
#include <time.h>

#include "base/path.h"
#include "base/random.h"
#include "os/thread.h"
#include "os/wakeup.h"
#include "policy/file.h"
#include "policy/look.h"
#include "sandbox/widen/widen.h"
#include "workspace/link.h"
#include "workspace/listing.h"
#include "workspace/log.h"
#include "workspace/service.h"
#include "workspace/sources.h"

enum {
    REQUEST_PATIENCE_MS = 2000,
    RETRY_MS = 100,
};

struct ListedRun {
    Keeper keeper;
    int life;  /* LOCK_KEEPER */
    int ready; /* LOCK_READY */
    int mark;  /* see listing.h */
    int listener;
    Wakeup stop;
    pthread_t thread;
    bool has_thread;
};

static json_t *perform(const ListedRun *run, int socket, const json_t *message, Error *err)
{
    const Operation *operation = operation_find(json_get_text(message, "name") ?: "");
    if (!same(json_get_text(message, "version") ?: "", HUTCH_VERSION) || !operation ||
        operation->needs != PREFERS_KEEPER || !(operation->traits & REACHES_RUNS))
        return operation_done(fail(err, "version", "another version of hutch runs this sandbox"));
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings words = {0};
    link_unpack_texts(json_object_get(message, "words"), &arena, &words);
    OperationCall call = {
        run->keeper.sandbox, run->keeper.store,     words, json_object_get(message, "arguments"),
        .cancel_fd = socket, .keeper = &run->keeper};
    fail_memory(err); /* for a function that hands on jansson's NULL */
    return arena.failed ? NULL : operation->run(&call, err);
}

static void serve_request(const ListedRun *run, int socket)
{
    AUTO_FRAME Frame frame = {0};
    if (link_peer(socket) < 0 ||
        frame_receive(socket, &frame, MIB, deadline_in_ms(REQUEST_PATIENCE_MS)) < 0 ||
        frame.head.type != LINK_ASK || link_send(socket, LINK_TAKEN, NULL, NULL, 0) < 0)
        return;
    Error err;
    AUTO_JSON json_t *message = link_parse(buf_text(&frame.body), frame.body.size, &err);
    AUTO_JSON json_t *answer = message ? perform(run, socket, message, &err) : NULL;
    if (answer)
        best_effort(link_send(socket, LINK_ANSWER, answer, NULL, 0));
    else
        link_send_error(socket, &err);
}

static void *serve(void *context)
{
    const ListedRun *run = context;
    while (!(wait_readable(run->listener, run->stop.fd, -1) & WAIT_CANCELLED)) {
        AUTO_CLOSE int socket = socket_accept(run->listener, 0);
        if (socket >= 0)
            serve_request(run, socket);
        else
            wait_readable(run->stop.fd, -1, RETRY_MS); /* out of descriptors */
    }
    return NULL;
}

/* A state folder that was made after the start may lie in a folder that is shown, and uncovered. */
static int check_out_of_sight(const Sandbox *sandbox, Error *err)
{
    const Plan *plan = sandbox_plan(sandbox);
    AUTO_ARENA Arena arena = {0};
    vec_each (mount, &plan->mounts) {
        if (!mount_has_source(mount) || !path_within(plan->state, mount->source))
            continue;
        const char *place = path_move(&arena, plan->state, mount->source, mount->target);
        if (!sandbox_can_hide(sandbox) || mounts_holder_of_path(&plan->mounts, place) == mount) {
            fail(err, "state", "the sandbox can see hutch's state folder, %s", plan->state);
            return with_fix(err, "set HUTCH_STATE_DIR to a folder that it is not shown");
        }
    }
    return 0;
}

/* The command's variables and added files may hold credentials, and no reader needs them. */
static int write_record(const Keeper *keeper, Error *err)
{
    AUTO_JSON json_t *record =
        json_pack("{si sI so s[] s[] so s{}}", "format", STORE_FORMAT, "created",
                  (json_int_t)time(NULL), "policy", policy_to_json(keeper->policy), "environment",
                  "withheld", "sources", sources_record(keeper->policy), "sections");
    json_object_del(json_object_get(record, "policy"), options[OPT_ENV].name);
    json_object_del(json_object_get(record, "policy"), options[OPT_ADD_FILE].name);
    return record ? record_write(keeper->store, record, err) : fail_memory(err);
}

static int make_store(Keeper *keeper, Error *err)
{
    const Plan *plan = sandbox_plan(keeper->sandbox);
    if (check_out_of_sight(keeper->sandbox, err) < 0 ||
        !(keeper->policy = policy_copy(plan->policy, err)) ||
        (plan->workdir &&
         policy_add(keeper->policy, OPT_WORKDIR, plan->workdir, NULL, NULL, err) < 0) ||
        !(keeper->store = store_draft(plan->state, err)))
        return -1;
    listing_sweep(plan->state);
    return write_record(keeper, err);
}

static int begin(ListedRun *run, Error *err)
{
    if (make_store(&run->keeper, err) < 0)
        return -1;
    const Store *store = run->keeper.store;
    AUTO_ARENA Arena arena = {0};
    if ((run->life = store_lock(store, LOCK_KEEPER, err)) < 0 ||
        (run->ready = store_lock(store, LOCK_READY, err)) < 0 ||
        sandbox_open_log(run->keeper.sandbox, log_path(store, &arena), err) < 0)
        return -1;
    if ((run->listener = link_listen(store)) < 0 || wakeup_open(&run->stop) < 0 ||
        thread_start(&run->thread, serve, run) < 0)
        return fail_errno_as(err, "state", "listen in %s", store->path);
    run->has_thread = true;
    /* Six digits, since a kept run has four or eight. */
    const char *name = arena_printf(&arena, LISTED_RUN "%06x", (unsigned)random_for_name() >> 8);
    return (run->mark = listing_add(store, name, err)) < 0 ? -1 : 0;
}

ListedRun *listed_run_new(Sandbox *sandbox, Error *err)
{
    ListedRun *run = malloc(sizeof *run);
    if (!run) {
        fail_memory(err);
        return NULL;
    }
    *run = (ListedRun){{.sandbox = sandbox}, -1, -1, -1, -1, {-1, -1}};
    if (begin(run, err) == 0)
        return run;
    listed_run_free(run);
    return NULL;
}

const Store *listed_run_store(const ListedRun *run)
{
    return run->keeper.store;
}

void listed_run_stop(ListedRun *run)
{
    if (!run)
        return;
    if (run->has_thread) {
        wakeup_send(&run->stop);
        pthread_join(run->thread, NULL);
        run->has_thread = false;
    }
    close_fd(&run->listener);
}

void listed_run_free(ListedRun *run)
{
    if (!run)
        return;
    listed_run_stop(run);
    wakeup_close(&run->stop);
    close_fd(&run->mark);
    store_unlock(&run->ready);
    store_unlock(&run->life);
    store_close(run->keeper.store);
    policy_free(run->keeper.policy);
    free(run);
}
