/* For hosts that let only bubblewrap make namespaces. The inside half is linux/stage_bwrap.c. */
#include <sys/wait.h>

#include "backend/bwrap/options.h"
#include "backend/describe.h"
#include "backend/probe.h"
#include "base/io.h"
#include "helper/walls/populate.h"
#include "os/process.h"
#include "os/spawn.h"

typedef VEC(int) Fds;

static void fds_close(Fds *fds)
{
    for (size_t place = BWRAP_PROGRAM_FD; place < fds->count; place++)
        close_fd(&fds->items[place]);
    vec_free(fds);
}

static int add_fd(Fds *fds, int fd, Error *err)
{
    if (fd < 0 || vec_push(fds, fd))
        return fd;
    close(fd);
    return fail_memory(err);
}

/* In memory, so that no path is on a command line and their number has no limit there. */
static int add_options(Fds *fds, const BwrapOptions *line, Error *err)
{
    AUTO_BUF Buf words = {0};
    vec_each (word, &line->words)
        buf_add(&words, *word, strlen(*word) + 1);
    if (words.failed)
        return fail_memory(err);
    if (add_fd(fds, open_bytes(words.data, words.size, err), err) < 0)
        return -1;
    vec_each (file, &line->files)
        if (add_fd(fds, open_bytes(file->source, mount_source_size(file), err), err) < 0)
            return -1;
    return 0;
}

static pid_t spawn(const Plan *plan, Launched *launched, int lifeline, Error *err)
{
    const Bubblewrap *bwrap = bubblewrap_find(plan, err);
    CLEANUP(bwrap_options_free) BwrapOptions line = {0};
    /* bubblewrap follows links, also those that an earlier sandbox left in its private home. */
    if (!bwrap || bwrap_options(plan, bwrap, &line, err) < 0 ||
        populate(&plan->mounts, NULL, err) < 0)
        return -1;
    RootKind root = root_kind();
    launched->setup.traits.by_root = root != ROOT_NONE;
    launched->setup.traits.by_host_root = root >= ROOT_IN_DISGUISE;
    launched->complaints = open_bytes("", 0, err);

    CLEANUP(fds_close) Fds fds = {0};
    const int first[] = {-1, -1, launched->complaints, [LIFELINE_FD] = lifeline};
    for (size_t place = 0; place < COUNT(first); place++)
        vec_push(&fds, first[place]);
    if (launched->complaints < 0 || add_fd(&fds, open_init_program(err), err) < 0 ||
        add_options(&fds, &line, err) < 0)
        return -1;
    const char *argv[] = {"bwrap", "--args", "5", BWRAP_PROGRAM, WIRE_VERSION, "bwrap", NULL};
    _Static_assert(BWRAP_ARGUMENTS_FD == 5, "as in argv");
    return spawn_path(bwrap->path, argv, NULL, fds.items, fds.count, err);
}

/* bubblewrap asks for all namespaces in one call, so the one at fault is found by trying each. */
static const char *find_culprit(const Bubblewrap *bwrap)
{
    static const struct {
        const char *code;
        const char *words[3];
    } trials[] = {
        {"user_namespace", {"--unshare-user"}},   {"pid_namespace", {"--unshare-pid"}},
        {"ipc_namespace", {"--unshare-ipc"}},     {"uts_namespace", {"--unshare-uts"}},
        {"network_namespace", {"--unshare-net"}}, {"procfs", {"--unshare-pid", "--proc", "/proc"}},
    };
    for (size_t i = 0; i < COUNT(trials); i++) {
        const char *argv[12] = {"bwrap", "--unshare-user", "--ro-bind", "/", "/"};
        size_t count = 5;
        for (size_t word = 0; word < COUNT(trials[i].words) && trials[i].words[word]; word++)
            argv[count++] = trials[i].words[word];
        argv[count] = BWRAP_PROGRAM;
        /* Without arguments hutch-init exits with 125, and bubblewrap fails with 1. */
        Error ignored;
        AUTO_BUF Buf output = {0};
        int status = bubblewrap_try(bwrap, argv, &output, &ignored);
        if (status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == 1)
            return trials[i].code;
    }
    return NULL;
}

/* No trial does without mounts, and none gives an errno; so hutch's own checks are asked too. */
static const char *narrow_down(const char *culprit, int *errnum)
{
    *errnum = backend_probe_errno(culprit);
    if (*errnum != 0 || !same(culprit, "user_namespace"))
        return culprit;
    *errnum = backend_probe_errno("binds");
    /* bubblewrap does not use the new mount API. */
    *errnum = *errnum == ENOSYS ? 0 : *errnum;
    return "binds";
}

static void explain_silence(Launched *launched, Error *err)
{
    const Bubblewrap *bwrap = bubblewrap_find(NULL, err);
    AUTO_BUF Buf said = {0};
    process_reap(launched->helper);
    launched->helper = 0;
    if (lseek(launched->complaints, 0, SEEK_SET) == 0)
        best_effort(read_all(launched->complaints, &said, 64 * KIB));
    const char *text = said.size ? buf_text(&said) : "it said nothing";
    const char *culprit = bwrap ? find_culprit(bwrap) : NULL;
    int errnum = 0;
    culprit = culprit ? narrow_down(culprit, &errnum) : NULL;
    fail(err, culprit ?: "mount", "bubblewrap failed%s%s: %.*s", culprit ? " for lack of " : "",
         culprit ?: "", (int)strcspn(text, "\n"), text);
    err->errnum = MAX(errnum, 0);
}

static void describe(const Plan *plan, const Launched *launched, Coverage *coverage)
{
    Error ignored;
    const Bubblewrap *bwrap = bubblewrap_find(NULL, &ignored);
    describe_version(coverage, bwrap ? bwrap->version : "bubblewrap");
    describe_namespaces(plan, &launched->enforcement, coverage);
    if (bwrap && !bwrap->has_size)
        vec_push(&coverage->warnings, "this bubblewrap cannot limit the size of /tmp and the home");
    if (bwrap_has_unlimited_overlay(plan))
        vec_push(&coverage->warnings, "bubblewrap cannot limit the size of an overlay that is "
                                      "thrown away; --memory counts what is written to it");
}

const Backend bwrap_backend = {
    .name = "bwrap",
    .needs_proxy = true,
    .spawn = spawn,
    .explain_silence = explain_silence,
    .describe = describe,
};
