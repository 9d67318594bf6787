#include "backend/bwrap/options.h"

#include <inttypes.h>

#include "backend/bwrap/overlay.h"
#include "base/path.h"
#include "base/text.h"
#include "wire/inside_ids.h"

enum {
    /* bubblewrap's own limit, less what we put on the command line. */
    MAX_WORDS = 8990
};

typedef struct {
    const Bubblewrap *bwrap;
    BwrapOptions *line;
    Strings to_seal;
    VEC(const Mount *) holders;
} Writer;

#define add(writer, ...) add_words(writer, (const char *[]){__VA_ARGS__, NULL})

static void add_words(Writer *writer, const char *const *words)
{
    for (; *words; words++)
        vec_push(&writer->line->words, *words);
}

static const Mount *holder_of(Writer *writer, const Mount *mount)
{
    while (writer->holders.count > 0) {
        const Mount *above = writer->holders.items[writer->holders.count - 1];
        if (path_within(mount->target, above->target))
            return above;
        writer->holders.count--;
    }
    return NULL;
}

/* `--dev` is bubblewrap's only way to a private /dev/pts, and it brings these along. */
static bool comes_with_dev(const Mount *mount)
{
    static const char *const names[] = {"null",  "zero",   "full",   "random", "urandom", "tty",
                                        "stdin", "stdout", "stderr", "fd",     "ptmx",    "pts"};
    return same(mount->target, "/dev") ||
           (path_within(mount->target, "/dev") &&
            is_one_of(path_below(mount->target, "/dev"), names, COUNT(names)));
}

static void add_tmpfs(Writer *writer, const Mount *mount)
{
    Arena *arena = &writer->line->arena;
    if (writer->bwrap->has_perms)
        add(writer, "--perms", arena_printf(arena, "%04o", mount->mode));
    if (writer->bwrap->has_size)
        add(writer, "--size", arena_printf(arena, "%" PRIu64, mount->size));
    add(writer, "--tmpfs", mount->target);
}

static void add_file(Writer *writer, const Mount *mount, bool on_host)
{
    BwrapOptions *line = writer->line;
    const char *fd = arena_printf(&line->arena, "%zu", BWRAP_FIRST_FILE_FD + line->files.count);
    vec_push(&line->files, *mount);
    if (writer->bwrap->has_perms)
        add(writer, "--perms", starts_with(mount->source, "#!") ? "0755" : "0644");
    add(writer, on_host ? "--ro-bind-data" : "--file", fd, mount->target);
}

/* A device on a mount that forbids devices cannot be opened. */
static void add_hidden(Writer *writer, const char *target, bool is_folder)
{
    if (!is_folder) {
        add(writer, "--ro-bind", "/dev/null", target);
        return;
    }
    add(writer, "--tmpfs", target);
    vec_push(&writer->to_seal, target);
}

static void add_proc(Writer *writer, const Mount *mount, const Plan *plan)
{
    add(writer, "--proc", mount->target);
    if (policy_flag(plan->policy, OPT_ALLOW_NESTING))
        return;
    /* The host's /proc/sys shows the settings of whichever namespaces the reader is in. */
    add(writer, "--ro-bind", "/proc/sys", "/proc/sys");
    if (access("/proc/keys", F_OK) == 0)
        add_hidden(writer, "/proc/keys", false);
}

/* Links and files in hutch's own folders are made beforehand: see populate.h. */
static void add_plain(Writer *writer, const Mount *mount, const Mount *holder, const Plan *plan)
{
    bool on_host = holder && mount_has_source(holder);
    if (mount->kind == MOUNT_PIN && holder && mount_shows_host(holder) &&
        (mount->flags & MOUNT_IS_FOLDER))
        add(writer, "--bind",
            path_move(&writer->line->arena, mount->target, holder->target, holder->source),
            mount->target);
    else if (mount->kind == MOUNT_PIN && holder && holder->kind == MOUNT_TMPFS)
        /* bubblewrap cannot bind a folder of its own, and any mount point cannot be renamed. */
        add_tmpfs(writer, &(Mount){.target = mount->target, .size = holder->size, .mode = 0755});
    else if (mount_shows_host(mount))
        add(writer, mount->kind == MOUNT_READ ? "--ro-bind" : "--bind", mount->source,
            mount->target);
    else if (mount->kind == MOUNT_DEVICE)
        add(writer, "--dev-bind", mount->source, mount->target);
    else if (mount->kind == MOUNT_HIDE)
        add_hidden(writer, mount->target, mount->flags & MOUNT_IS_FOLDER);
    else if (mount->kind == MOUNT_TMPFS)
        add_tmpfs(writer, mount);
    else if (mount->kind == MOUNT_LINK && !on_host)
        add(writer, "--symlink", mount->source, mount->target);
    else if (mount->kind == MOUNT_FILE && !(on_host && (holder->flags & MOUNT_OURS)))
        add_file(writer, mount, on_host);
    else if (mount->kind == MOUNT_PROC)
        add_proc(writer, mount, plan);
}

static int add_entry(Writer *writer, const Mount *mount, const Plan *plan, Error *err)
{
    const Mount *holder = holder_of(writer, mount);
    if (holder && holder->kind == MOUNT_OVERLAY && bwrap_check_mount_point(holder, mount, err) < 0)
        return -1;
    if (mount->kind != MOUNT_PIN)
        vec_push(&writer->holders, mount);
    if (mount->kind == MOUNT_OVERLAY)
        return bwrap_add_overlay(mount, &writer->line->arena, &writer->line->words, err);
    add_plain(writer, mount, holder, plan);
    return 0;
}

static void add_namespaces(Writer *writer, const Plan *plan)
{
    add(writer, "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
        "--unshare-cgroup-try");
    if (!plan->host_network)
        add(writer, "--unshare-net");
    /* Not --die-with-parent, which fires when the thread that started it ends. */
    add(writer, "--hostname", INSIDE_HOST_NAME, "--as-pid-1", "--new-session", "--cap-drop", "ALL");
    if (geteuid() == 0 && policy_flag(plan->policy, OPT_ALLOW_NESTING)) {
        const char *id = arena_printf(&writer->line->arena, "%d", NESTING_ID);
        add(writer, "--uid", id, "--gid", id);
    }
}

static int add_view(Writer *writer, const Plan *plan, Error *err)
{
    static const Mount dev = {.kind = MOUNT_HIDE, .target = "/dev"};
    bool has_dev = false;
    if (plan->mounts.count == 0 || !same(plan->mounts.items[0].target, "/"))
        vec_push(&writer->to_seal, "/");
    vec_each (mount, &plan->mounts) {
        if (!has_dev && path_within(mount->target, dev.target)) {
            add(writer, "--dev", dev.target);
            holder_of(writer, &dev);
            vec_push(&writer->holders, &dev);
            vec_push(&writer->to_seal, dev.target);
            has_dev = true;
        }
        if (!(mount->flags & MOUNT_ABSENT) && !comes_with_dev(mount) &&
            add_entry(writer, mount, plan, err) < 0)
            return -1;
    }
    vec_each (target, &writer->to_seal)
        add(writer, "--remount-ro", *target);
    return 0;
}

static int refuse(const char *what, Error *err)
{
    fail(err, "unenforceable", "the bwrap backend cannot do %s", what);
    return with_fix(err, "see `hutch doctor` for what the native backend lacks");
}

bool bwrap_has_unlimited_overlay(const Plan *plan)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_OVERLAY && !mount->layers)
            return true;
    return false;
}

static int check_features(const Plan *plan, const Bubblewrap *bwrap, Error *err)
{
    vec_each (mount, &plan->mounts)
        if (mount->kind == MOUNT_OVERLAY && !bwrap->has_overlay)
            return refuse("--cow or --overlay before bubblewrap 0.11, or with a setuid one", err);
    if (!policy_has(plan->policy, OPT_TMP_SIZE))
        return 0;
    if (bwrap_has_unlimited_overlay(plan))
        return refuse("--tmp-size for an overlay that is thrown away", err);
    return bwrap->has_size ? 0 : refuse("--tmp-size before bubblewrap 0.7", err);
}

int bwrap_options(const Plan *plan, const Bubblewrap *bwrap, BwrapOptions *line, Error *err)
{
    *line = (BwrapOptions){0};
    if (check_features(plan, bwrap, err) < 0)
        return -1;
    Writer writer = {.bwrap = bwrap, .line = line};
    add_namespaces(&writer, plan);
    int result = add_view(&writer, plan, err);
    bool failed = writer.to_seal.failed || writer.holders.failed || line->words.failed ||
                  line->files.failed || line->arena.failed;
    vec_free(&writer.to_seal);
    vec_free(&writer.holders);
    if (failed || result < 0)
        return failed ? fail_memory(err) : -1;
    return line->words.count > MAX_WORDS ? refuse("more than about 3,000 path rules", err) : 0;
}

void bwrap_options_free(BwrapOptions *line)
{
    arena_free(&line->arena);
    vec_free(&line->words);
    vec_free(&line->files);
}

/* The layers that keep changes are made at the launch, so no command can name them beforehand. */
static int refuse_kept_layers(const Plan *plan, Error *err)
{
    bool has_layers = policy_flag(plan->policy, OPT_COW);
    vec_each (mount, &plan->mounts)
        has_layers |= mount->kind == MOUNT_OVERLAY && mount->layers;
    if (!has_layers)
        return 0;
    fail(err, "unenforceable", "a bubblewrap command cannot keep the changes of an overlay");
    return with_fix(err, "leave out --cow and each overlay's `upper`");
}

int bwrap_explain(const Plan *plan, Buf *out, Error *err)
{
    static const Bubblewrap newest = {
        .path = "bwrap", .has_size = true, .has_perms = true, .has_overlay = true};
    const Bubblewrap *bwrap = bubblewrap_find(plan, err) ?: &newest;
    CLEANUP(bwrap_options_free) BwrapOptions line = {0};
    if (refuse_kept_layers(plan, err) < 0 || bwrap_options(plan, bwrap, &line, err) < 0)
        return -1;
    text_add_quoted(out, bwrap->path);
    vec_each (word, &line.words) {
        buf_puts(out, starts_with(*word, "--") ? " \\\n  " : " ");
        text_add_quoted(out, *word);
    }
    for (size_t i = 0; i < line.files.count; i++) {
        buf_printf(out, " \\\n  %zu< <(printf %%s ", BWRAP_FIRST_FILE_FD + i);
        text_add_quoted(out, line.files.items[i].source);
        buf_putc(out, ')');
    }
    buf_puts(out, " \\\n  --chdir ");
    text_add_quoted(out, plan->cwd);
    buf_puts(out, " -- \"$@\"\n");
    return 0;
}
