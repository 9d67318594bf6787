#include "policy/refusal.h"

#include "base/path.h"
#include "base/text.h"
#include "policy/explain.h"
#include "policy/look.h"
#include "policy/sensitive.h"

/* Every launch packs its entries, so this is short. Three strings follow it. */
typedef struct {
    uint64_t size;
    uint32_t flags;
    uint16_t mode;
    uint8_t kind;
    uint8_t origin;
} Packed;

static void add_string(Buf *out, const char *text)
{
    buf_add(out, text, strlen(text) + 1);
}

void mounts_pack(Buf *out, const Mounts *mounts)
{
    vec_each (mount, mounts) {
        if (mount->kind == MOUNT_PIN || mount->flags & MOUNT_ABSENT)
            continue;
        bool has_path = mount_has_source(mount) || mount->kind == MOUNT_LINK;
        buf_add(out, &(Packed){mount->size, mount->flags, mount->mode, mount->kind, mount->origin},
                sizeof(Packed));
        add_string(out, mount->target);
        add_string(out, has_path && !same(mount->source, mount->target) ? mount->source : "");
        add_string(out, mount->origin == FROM_USER ? mount->reason ?: "" : "");
    }
}

static bool take_string(const char **at, const char *end, const char **text)
{
    const char *last = memchr(*at, '\0', (size_t)(end - *at));
    *text = *at;
    *at = last ? last + 1 : end;
    return last;
}

void mounts_unpack(const char *data, size_t size, Mounts *out)
{
    const char *end = data + size;
    for (Packed head; (size_t)(end - data) > sizeof head;) {
        memcpy(&head, data, sizeof head);
        data += sizeof head;
        Mount mount = {head.kind, head.flags, .size = head.size, .mode = head.mode,
                       .origin = head.origin};
        if (!take_string(&data, end, &mount.target) || !take_string(&data, end, &mount.source) ||
            !take_string(&data, end, &mount.reason))
            break;
        mount.source = *mount.source ? mount.source : mount.target;
        vec_push(out, mount);
    }
    mounts_sort(out);
}

typedef struct {
    Arena *arena;
    const Mounts *mounts;
    PathNeed need;
    Sight sight;
    Sensitive sensitive;
} Question;

static const char *flag_for(Arena *arena, const char *flag, const char *path)
{
    AUTO_BUF Buf word = {0};
    text_add_quoted(&word, path);
    return arena_printf(arena, "%s %s", flag, buf_text(&word));
}

/* The path is in view, so `explain` has the fix, and looks at nothing that is hidden to find it. */
static const char *fix_read_only(const Question *question)
{
    Error ignored;
    PathVerdict verdict = {0};
    Plan plan = {.policy = policy_new(),
                 .mounts = *question->mounts,
                 .state = question->sensitive.view.state};
    if (plan.policy)
        best_effort(explain_path(&plan, question->sight.path, &verdict, &ignored));
    const char *fix = verdict.fix ? arena_copy(question->arena, verdict.fix) : NULL;
    policy_free(plan.policy);
    arena_free(&plan.arena);
    return fix;
}

bool path_is_gpu(const char *path)
{
    return starts_with(path, "/dev/nvidia") || path_within(path, "/dev/dri") ||
           same(path, "/dev/kfd");
}

static bool is_socket(const char *path)
{
    return ends_with(path, ".sock") || ends_with(path, ".socket") ||
           starts_with(path_name(path), ".s.PGSQL.");
}

/* A flag cannot name a file that has yet to be made, so for writing it names the folder. */
static const char *place_to_show(const Question *question)
{
    const Sight *sight = &question->sight;
    if (sight->link) {
        Sight end;
        look_inside_live(question->arena, question->mounts, sight->link, &end);
        if (end.kind == SIGHT_NOTHING && path_within(sight->path, end.path) &&
            !sensitive_is_too_broad(&question->sensitive, end.path))
            return end.path;
    }
    const char *folder = path_parent(question->arena, sight->path);
    return question->need == NEED_WRITE && !sensitive_is_too_broad(&question->sensitive, folder)
               ? folder
               : sight->path;
}

static const char *fix_unseen(const Question *question)
{
    const Mount *holder = question->sight.holder;
    const char *path = question->sight.path;
    if (holder && holder->kind == MOUNT_HIDE && holder->origin == FROM_USER)
        return arena_printf(question->arena, "remove %s", holder->reason);
    if (path_within(path, "/sys"))
        return question->need == NEED_READ ? "--sys" : NULL;
    if (path_is_gpu(path))
        return "--gpu";
    if (is_socket(path))
        return flag_for(question->arena, "--socket", path);
    if (path_within(path, "/dev") && !path_within(path, "/dev/shm"))
        return flag_for(question->arena, "--write", path);
    const char *place = place_to_show(question);
    if (sensitive_is_too_broad(&question->sensitive, place))
        return NULL;
    return flag_for(question->arena, question->need == NEED_READ ? "--read" : "--write", place);
}

static bool is_private(const Mount *holder)
{
    return holder->kind == MOUNT_TMPFS ||
           (holder->flags & MOUNT_OURS && holder->origin == FROM_DEFAULT);
}

/* Whether the host could have something here that commands do not see. */
static bool is_unseen(const Sight *sight)
{
    const Mount *holder = sight->holder;
    if (!holder || holder->kind == MOUNT_HIDE)
        return true;
    /* These do not stand in for a folder of the host's: the empty start, and the user's own. */
    if (holder->kind == MOUNT_TMPFS && (!(holder->mode & S_IWUSR) || holder->origin == FROM_USER))
        return false;
    return is_private(holder) && sight->kind == SIGHT_NOTHING;
}

static bool is_read_only(const Question *question)
{
    const Mount *holder = question->sight.holder;
    return question->need != NEED_READ && holder && holder->kind == MOUNT_READ &&
           !(holder->flags & (MOUNT_HELD | MOUNT_OURS));
}

/* A command can print any path and plant any link, so the user is told what they would give. */
static const char *describe(Question *question, const char *state)
{
    const Sight *sight = &question->sight;
    const char *link =
        sight->link ? arena_printf(question->arena, ", to which the link %s leads,", sight->link)
                    : "";
    bool is_credential = sensitive_is_credential(&question->sensitive, sight->path);
    return arena_printf(question->arena, "%s%s %s%s", sight->path, link, state,
                        is_credential ? ", and may hold credentials" : "");
}

bool refusal_find(Arena *arena, const Mounts *mounts, const char *path, PathNeed need, Refusal *out)
{
    Question question = {arena, mounts, need};
    const Sight *sight = &question.sight;
    look_inside_live(arena, mounts, path, &question.sight);
    bool is_shown = is_read_only(&question);
    if (!is_shown && (!is_unseen(sight) || (sight->kind == SIGHT_PASSAGE && need == NEED_READ)))
        return false;

    sensitive_open(&question.sensitive);
    *out = (Refusal){.target = sight->path};
    if (!arena->failed && !sensitive_is_never_shown(&question.sensitive, sight->path))
        out->fix = is_shown ? fix_read_only(&question) : fix_unseen(&question);
    out->reason = describe(&question, is_shown ? "is read-only" : "is not in the sandbox");
    sensitive_close(&question.sensitive);
    return out->fix && !arena->failed;
}
