/* What a workspace stores, as a crash or an editor may have left it. */
#include "fuzz.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "base/tree.h"
#include "changes/baseline.h"
#include "changes/journal.h"
#include "sandbox/event_log.h"
#include "workspace/environment.h"
#include "workspace/grants.h"
#include "workspace/job_archive.h"
#include "workspace/log.h"
#include "workspace/review/undo_store.h"

static int host = -1;

/* A journal names the host's folder, and here that must be one of ours. */
STAND_IN(int, open_top, const char *path UNUSED)
{
    return fcntl(host, F_DUPFD_CLOEXEC, 0);
}

static void use_record(const Store *store, const json_t *record)
{
    Error err;
    CLEANUP(policy_release) Policy *policy = record_policy(store, record, &err);
    if (!policy)
        check_error(&err);
    AUTO_VEC Strings withheld = {0};
    environment_withheld(record, (const char *[]){"TOKEN=x", NULL}, &withheld);
    AUTO_JSON json_t *credentials = environment_credentials(record, &withheld);
    AUTO_JSON json_t *section = section_read(store, "network", &err);
    INSIST(json_is_array(credentials) && json_is_object(section));
    if (policy && grants_add_to(store, policy, &err) < 0)
        check_error(&err);
}

TARGET(record)
{
    Error err;
    Store store = {.name = "name", .path = "/state/name", .folder = scratch_reset()};
    INSIST(mkdirat(store.folder, "jobs", 0700) == 0);
    scratch_write(store.folder, STORE_RECORD, input);
    scratch_write(store.folder, "jobs/1.json", input);
    AUTO_JSON json_t *job = job_archive_load(&store, 1, NULL, &err);
    INSIST(job ? json_is_object(job) : same(err.code, "no_job"));
    AUTO_JSON json_t *record = record_read(&store, &err);
    if (!record) {
        check_error(&err);
        INSIST(same(err.code, "damaged") || same(err.code, "format"));
        return;
    }
    use_record(&store, record);
    INSIST(record_write(&store, record, &err) == 0);
    AUTO_JSON json_t *again = record_read(&store, &err);
    INSIST(json_equal(record, again));
}

static int check_lines(void *listener UNUSED, const Buf *text, Error *err UNUSED)
{
    INSIST(text->data[text->size - 1] == '\n' && utf8_is_valid(text->data, text->size));
    for (const unsigned char *at = (void *)text->data;
         at < (unsigned char *)text->data + text->size; at++)
        INSIST(*at == '\n' || (*at >= ' ' && *at != 0x7f && !(*at == 0xc2 && at[1] < 0xa0)));
    return 0;
}

/* The older half of a log, and then the newer. Nothing in them reaches a terminal as a control. */
TARGET(log)
{
    Store store = {.name = "name", .path = "/state/name", .folder = scratch_reset()};
    Buf rest = *input;
    AUTO_BUF Buf older = input_part(&rest);
    scratch_write(store.folder, "log" EVENT_LOG_OLDER, &older);
    scratch_write(store.folder, "log", &rest);
    for (int as_text = 0; as_text < 2; as_text++) {
        Error err;
        OperationCall call =
            OPERATION_CALL(.store = &store, .as_text = as_text, .write = check_lines);
        AUTO_JSON json_t *answer = op_log(&call, &err);
        INSIST(answer);
    }
}

static void check_stack(int store)
{
    Error err;
    AUTO_STACK Stack stack = STACK_INIT;
    AUTO_STACK Stack again = STACK_INIT;
    if (stack_open(&stack, store, false, &err) < 0) {
        check_error(&err);
        return;
    }
    INSIST(stack_save(&stack, false, &err) == 0 && stack_open(&again, store, false, &err) == 0);
    INSIST(stack.count == again.count && (!stack.count || stack.held.count == again.held.count));
    for (size_t i = 0; i < stack.count; i++) {
        const StackLayer *layer = &stack.layers[i];
        INSIST(!strpbrk(layer->id.text, "./") && same(layer->id.text, again.layers[i].id.text));
        INSIST(layer->level == again.layers[i].level);
    }
}

static void check_seen(int holder)
{
    Error err;
    AUTO_BASELINE Baseline baseline = {0};
    AUTO_BASELINE Baseline again = {0};
    INSIST(baseline_load(&baseline, holder, &err) == 0 &&
           baseline_save(&baseline, holder, false, &err) == 0);
    INSIST(baseline_load(&again, holder, &err) == 0 &&
           baseline.originals.count == again.originals.count);
    for (size_t i = 0; i < baseline.originals.count; i++) {
        const Original *one = &baseline.originals.items[i];
        const Original *other = &again.originals.items[i];
        INSIST(same(one->path, other->path) && one->since == other->since);
        Facts now = {.mode = S_IFREG};
        Original found = baseline_original(&baseline, one->path);
        original_conflict(&found, holder, &now);
    }
}

/* The list of layers, and then a layer's table of what the host had. */
TARGET(layers)
{
    int store = scratch_reset();
    Buf rest = *input;
    AUTO_BUF Buf list = input_part(&rest);
    INSIST(mkdirat(store, CHANGES_FOLDER, 0700) == 0);
    scratch_write(store, CHANGES_FOLDER "/current.json", &list);
    scratch_write(store, "seen", &rest);
    check_stack(store);
    check_seen(store);
}

/* Whatever it says, settling it changes nothing beside the host's folder. */
TARGET(journal)
{
    static const char staged[] = "beside/.hutch-0123456789abcdef-0";
    int store = scratch_reset();
    INSIST(tree_make(store, "host/a", 0700) == 0 && mkdirat(store, "beside", 0700) == 0);
    INSIST(mkdirat(store, CHANGES_FOLDER, 0700) == 0);
    INSIST(symlinkat("../beside", store, "host/link") == 0);
    scratch_write(store, staged, input);
    scratch_write(store, CHANGES_FOLDER "/applying.json", input);
    host = openat(store, "host", O_PATH | O_DIRECTORY | O_CLOEXEC);

    Error err;
    if (journal_settle(store, &err) < 0)
        check_error(&err);
    close_fd(&host);
    struct stat info;
    INSIST(fstat(store, &info) == 0 && (info.st_mode & 0777) == 0700);
    INSIST(fstatat(store, "beside", &info, 0) == 0 && (info.st_mode & 0777) == 0700);
    INSIST(faccessat(store, staged, F_OK, 0) == 0);
}

/* The name of an apply's record, and then its description. */
TARGET(undo)
{
    int state = scratch_reset();
    Buf rest = *input;
    AUTO_BUF Buf id = input_part(&rest);
    AUTO_ARENA Arena arena = {0};
    const char *folder = arena_printf(&arena, "undo/%.200s", buf_text(&id));
    INSIST(mkdirat(state, "undo", 0700) == 0);
    if (strchr(buf_text(&id), '/') || mkdirat(state, folder, 0700) < 0)
        return;
    scratch_write(state, relative_join(&arena, folder, "apply.json"), &rest);

    Error err;
    AUTO_UNDO_RECORD UndoRecord record = UNDO_RECORD_INIT;
    UndoQuery query = {arena_printf(&arena, "/proc/self/fd/%d", state), .near = "/project"};
    if (undo_record_find(&record, &query, &err) < 0)
        check_error(&err);
    else
        INSIST(record.time > 0 && record.name && undo_record_remove(&record, &err) == 0);
}
