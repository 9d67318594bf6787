/* Limits that do not end a command, but make one of its calls fail. */
#include "sandbox/denied/evidence.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/statvfs.h>

#include "base/path.h"
#include "policy/look.h"
#include "policy/quantity.h"

enum {
    NEARLY_FULL_BLOCKS = 1024
};

static void add_full(Evidence *evidence, const Mount *mount)
{
    Arena *arena = &evidence->arena;
    if (!mount || !mount_is_in_memory(mount) || !mount->size)
        return;
    const char *reason = arena_printf(arena, "the sandbox's own %s is full at %s", mount->target,
                                      size_text(mount->size).text);
    const char *fix =
        arena_printf(arena, "--tmp-size %s%s", size_text(2 * mount->size).text,
                     mount->origin == FROM_USER ? ", unless it has a size of its own" : "");
    denied_add(evidence, "limit", (Refusal){mount->target, reason, fix});
}

static const Mount *holder_of(Evidence *evidence, const char *path)
{
    Arena *arena = &evidence->arena;
    return mounts_holder_of_path(&evidence->mounts,
                                 path_clean(arena, path_join(arena, evidence->process->cwd, path)));
}

static bool workdir_is_full(Evidence *evidence)
{
    const Mount *holder = holder_of(evidence, ".");
    struct statvfs room;
    return holder && mount_has_source(holder) && statvfs(holder->source, &room) == 0 &&
           room.f_bavail < NEARLY_FULL_BLOCKS;
}

/* Programs often remove the file that has filled it, so the init finds room again. */
static void judge_no_space(Evidence *evidence, const Complaint *complaint)
{
    bool names_file = false;
    for (size_t i = 0; i < complaint->path_count; i++) {
        if (*complaint->paths[i] != '/')
            continue;
        const Mount *holder = holder_of(evidence, complaint->paths[i]);
        names_file |= holder && mount_is_writable(holder);
        add_full(evidence, holder);
    }
    /* ENOSPC is also what inotify says when it has no more watches. */
    if (!names_file && !strstr(evidence->process->words, "/dev/full") &&
        !strstr(complaint->line, "watch") && !workdir_is_full(evidence))
        add_full(evidence, holder_of(evidence, system_tmp));
}

static void add_32_bit(Evidence *evidence)
{
    denied_add(evidence, "limit",
               (Refusal){"32-bit program", "a 32-bit program cannot run in the sandbox",
                         "use a 64-bit build of it"});
}

static void judge(Evidence *evidence, const Complaint *complaint)
{
    Arena *arena = &evidence->arena;
    const Limits *limits = &evidence->process->limits;
    if (complaint->kind == COMPLAINT_NO_SPACE && !*evidence->process->outcome.full)
        judge_no_space(evidence, complaint);
    else if (complaint->kind == COMPLAINT_BAD_CALL)
        add_32_bit(evidence);
    else if (complaint->kind == COMPLAINT_NESTING && !evidence->process->link.profile.allow_nesting)
        denied_add(evidence, "limit",
                   (Refusal){"nested sandbox", "the command may not make a sandbox of its own",
                             "--allow-nesting"});
    else if (complaint->kind == COMPLAINT_OPEN_FILES && limits->open_files)
        denied_add(evidence, "limit",
                   (Refusal){"open files", "a process has reached the limit on open files",
                             arena_printf(arena, "--open-files %" PRIu64, 2 * limits->open_files)});
    else if (complaint->kind == COMPLAINT_FILE_SIZE && limits->file_size)
        denied_add(evidence, "limit",
                   (Refusal){"file size", "a file has reached the limit on its size",
                             arena_printf(arena, "--file-size %s",
                                          size_text(2 * limits->file_size).text)});
}

void denied_find_limits(Evidence *evidence)
{
    const Result *result = evidence->result;
    const Outcome *outcome = &evidence->process->outcome;
    size_t length = strnlen(outcome->full, sizeof outcome->full);
    if (length > 0)
        add_full(evidence, mounts_find(&evidence->mounts, outcome->full, length));
    /* The filter sends SIGSYS for nothing else. A shell reports it as an exit code. */
    if (result->signal == SIGSYS || result->exit_code == 128 + SIGSYS)
        add_32_bit(evidence);
    vec_each (complaint, &evidence->complaints)
        judge(evidence, complaint);
}
