/*
 * The hosts of --setup-allow-host must never be open to what a call has left behind. No process
 * is: each step runs in a sandbox that holds nothing else. That leaves files, such as a .pth in
 * the venv or a Makefile in the workdir. So once a workspace has served calls:
 *
 *   - pip and npm start from an empty packages/, with every other writable folder out of view;
 *   - a --setup command, which needs those folders, gets the hosts only when the owner has changed
 *     the steps. A repair, which any call can bring about, runs it without them.
 */
#include "keeper/setup.h"

#include "base/tree.h"
#include "keeper/launch.h"
#include "keeper/steps.h"
#include "os/wakeup.h"

#define SECTION "setup"

typedef struct {
    const KeeperSite *site;
    SetupSteps steps;
    json_t *fingerprint; /* the values of the options that make the steps */
    bool has_hosts;

    /* As stored in the section. */
    size_t done;
    bool used;
    bool repairing;
} Setup;

static void setup_free(Setup *setup)
{
    vec_free(&setup->steps);
    json_decref(setup->fingerprint);
}

static int load(Setup *setup, Error *err)
{
    const Keeper *keeper = &setup->site->keeper;
    const json_t *policy = json_object_get(setup->site->record, "policy");
    steps_list(keeper->policy, &setup->steps);
    setup->has_hosts = policy_has(keeper->policy, OPT_SETUP_ALLOW_HOST);
    setup->fingerprint =
        json_pack("{sO* sO* sO*}", "pip", json_object_get(policy, "pip"), "npm",
                  json_object_get(policy, "npm"), "setup", json_object_get(policy, "setup"));
    if (!setup->fingerprint || setup->steps.failed)
        return fail_memory(err);

    const json_t *stored =
        json_object_get(json_object_get(setup->site->record, "sections"), SECTION);
    setup->used = json_get_flag(stored, "used");
    if (json_equal(json_object_get(stored, "steps"), setup->fingerprint)) {
        setup->done = (size_t)json_get_integer(stored, "done");
        setup->repairing = json_get_flag(stored, "repairing");
    }
    return 0;
}

static int save(const Setup *setup, Error *err)
{
    AUTO_JSON json_t *section =
        json_pack("{sO sI sb sb}", "steps", setup->fingerprint, "done", (json_int_t)setup->done,
                  "used", setup->used, "repairing", setup->repairing);
    return section ? section_write(setup->site->keeper.store, SECTION, section, err)
                   : fail_memory(err);
}

static Purpose purpose_of(const Setup *setup, const SetupStep *step)
{
    if (!setup->has_hosts)
        return FOR_SETUP;
    /* In an image, the programs that would install are among what calls could have written. */
    if (setup->used && step_installs_packages(step) &&
        !policy_has(setup->site->keeper.policy, OPT_IMAGE))
        return FOR_SEALED_SETUP;
    return setup->repairing ? FOR_SETUP : FOR_SETUP_WITH_HOSTS;
}

static int explain_failure(const Setup *setup, Purpose purpose, Error *err)
{
    const char *name = setup->site->keeper.store->name;
    if (!same(err->code, "setup") || !setup->has_hosts || name[0] == '.')
        return -1;
    if (purpose == FOR_SEALED_SETUP)
        return with_fix(err,
                        "a workspace that has been used shows none of its files to a step with "
                        "--setup-allow-host; if the step needs them: hutch reset %s",
                        name);
    if (purpose == FOR_SETUP)
        return with_fix(err,
                        "a repair does not open --setup-allow-host to the workspace's files; if "
                        "you trust them: hutch create %s --update",
                        name);
    return -1;
}

/* Steps of one purpose share a sandbox, so that one may use a server which another has
 * started. */
static int run_due_steps(Setup *setup, Error *err)
{
    const Store *store = setup->site->keeper.store;
    if (setup->done == 0 && purpose_of(setup, &setup->steps.items[0]) == FOR_SEALED_SETUP &&
        tree_remove(store->folder, STORE_PACKAGES) < 0)
        return fail_errno_as(err, "state", "remove %s/" STORE_PACKAGES, store->path);

    AUTO_SANDBOX Sandbox *sandbox = NULL;
    for (Purpose opened = FOR_CALLS; setup->done < setup->steps.count;) {
        Purpose purpose = purpose_of(setup, &setup->steps.items[setup->done]);
        if (purpose != opened) {
            sandbox_close(sandbox);
            sandbox = launch_sandbox(setup->site, opened = purpose, err);
        }
        if (!sandbox || step_run(store, sandbox, &setup->steps, setup->done, err) < 0)
            return explain_failure(setup, purpose, err);
        setup->done++;
        if (save(setup, err) < 0)
            return -1;
    }
    return 0;
}

static Sandbox *open_for_calls(Setup *setup, Error *err)
{
    if (setup->done < setup->steps.count && run_due_steps(setup, err) < 0)
        return NULL;
    AUTO_SANDBOX Sandbox *sandbox = launch_sandbox(setup->site, FOR_CALLS, err);
    if (!sandbox || (setup->used && !setup->repairing))
        return TAKE(sandbox);
    setup->used = true;
    setup->repairing = false;
    AUTO_CLOSE int hold = server_hold(sandbox, err); /* a slow disk is not idleness */
    return hold < 0 || save(setup, err) < 0 ? NULL : TAKE(sandbox);
}

static int begin_repair(Setup *setup, Error *err)
{
    if (is_readable(server_stop_fd()))
        return fail_overtaken(err);
    setup->done = 0;
    setup->repairing = true;
    return save(setup, err);
}

Sandbox *setup_and_open(const KeeperSite *site, Error *err)
{
    CLEANUP(setup_free) Setup setup = {site};
    if (load(&setup, err) < 0)
        return NULL;
    bool skipped = setup.done >= setup.steps.count;
    Sandbox *sandbox = open_for_calls(&setup, err);
    if (!sandbox || !skipped || steps_products_work(sandbox, site->keeper.policy))
        return sandbox;
    sandbox_close(sandbox);
    return begin_repair(&setup, err) < 0 ? NULL : open_for_calls(&setup, err);
}
