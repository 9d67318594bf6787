/* macOS's own sandbox. The work is in darwin/stages.c. */
#include "backend/seatbelt/seatbelt.h"

#include <limits.h>

#include "backend/describe.h"
#include "backend/in_place.h"
#include "base/path.h"
#include "base/text.h"
#include "helper/walls/seatbelt/profile.h"
#include "policy/resolve.h"
#include "wire/network.h"

static int admit(const Plan *plan, Error *err)
{
    static const struct {
        OptionId id;
        const char *why;
    } lacking[] = {
        {OPT_ALLOW_NESTING, "a process can have only one Seatbelt profile"},
        {OPT_GPU, "that passes on Linux's device nodes"},
        {OPT_SYS, "macOS has no /sys"},
    };
    for (size_t i = 0; i < COUNT(lacking); i++) {
        if (!policy_flag(plan->policy, lacking[i].id))
            continue;
        fail(err, "unenforceable", "the seatbelt backend cannot do %s, because %s",
             option_flag(lacking[i].id).text, lacking[i].why);
        return with_fix(err, "leave it out");
    }
    return in_place_admit(plan, "seatbelt", err);
}

static void describe(const Plan *plan UNUSED, const Launched *launched, Coverage *coverage)
{
    describe_version(coverage, "hutch " HUTCH_VERSION);
    coverage_give_up(coverage, WALL(WALL_PROCESSES) | WALL(WALL_IPC) | WALL(WALL_SYSCALLS),
                     "on macOS, limits and the ending of detached processes are best effort, "
                     "semaphores are the host's, and system calls are not filtered");
    if (geteuid() == 0)
        vec_push(&coverage->warnings, "commands keep uid 0, and can read root-only files in view");
    if (in_place_lost_guards(launched))
        coverage_give_up(coverage, WALL(WALL_PROTECTED_PATHS),
                         "the credentials in git's configuration can be read, because Seatbelt "
                         "cannot show a copy without them");
}

/* Those of confstr: for temporary files, for caches, and for other data. */
static void list_user_folders(Arena *arena, Strings *folders)
{
#ifdef __APPLE__
    static const int names[] = {_CS_DARWIN_USER_TEMP_DIR, _CS_DARWIN_USER_CACHE_DIR,
                                _CS_DARWIN_USER_DIR};
    /* Our own caller may have set a suffix, and the sandbox's takes its place. */
    const char *suffix = getenv("DIRHELPER_USER_DIR_SUFFIX") ?: "";
    for (size_t i = 0; i < COUNT(names); i++) {
        char text[PATH_MAX];
        size_t size = confstr(names[i], text, sizeof text);
        Resolved folder;
        if (size > 0 && size <= sizeof text && resolve_path(arena, text, &folder) &&
            path_within(folder.real, "/private/var/folders"))
            vec_push(folders, same(path_name(folder.real), suffix) ? path_parent(arena, folder.real)
                                                                   : folder.real);
    }
#else
    /* Placeholders, for `explain`. */
    for (const char *name = "TC0"; *name; name++)
        vec_push(folders, arena_printf(arena, "/private/var/folders/XX/XXXX/%c", *name));
#endif
}

const Backend seatbelt_backend = {
    .name = "seatbelt",
    .is_in_place = true,
    .can_deny = true,
    .needs_proxy = true,
    .admit = admit,
    .list_user_folders = list_user_folders,
    .describe = describe,
};

static void add_command_line(Buf *out, SeatbeltProfile *profile)
{
    buf_puts(out, "/usr/bin/sandbox-exec \\\n");
    for (const char *const *at = profile->parameters.items; *at; at += 2) {
        buf_puts(out, "  -D ");
        text_add_quoted(out, arena_printf(&profile->arena, "%s=%s", at[0], at[1]));
        buf_puts(out, " \\\n");
    }
    buf_puts(out, "  -p '\n");
    for (const char *at = buf_text(&profile->text); *at; at++) {
        if (*at == '\'')
            buf_puts(out, "'\\'");
        buf_putc(out, *at);
    }
    buf_puts(out, "' \"$@\"\n");
    out->failed |= profile->arena.failed;
}

/* A launch chooses its own name for the private folder, and its own port for the proxy. */
int seatbelt_explain(Plan *plan, Buf *out, Error *err)
{
    CLEANUP(backend_close) Launched launched;
    backend_begin(&seatbelt_backend, &SETUP_EMPTY, &launched);
    Setup *setup = &launched.setup;
    setup->traits.host_network = plan->host_network;
    setup->scratch = "/private/tmp/hutch-XXXXXXXXXXXXXXXX";
    CLEANUP(seatbelt_profile_free) SeatbeltProfile profile = {0};
    if (backend_admit(&launched, plan, err) < 0 || in_place_begin(&launched, plan, err) < 0 ||
        seatbelt_profile(setup, plan->network ? PROXY_PORT : 0, &profile, err) < 0)
        return -1;
    add_command_line(out, &profile);
    return 0;
}
