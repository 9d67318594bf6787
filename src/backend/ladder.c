#include "backend/ladder.h"

#include <stdio.h>

#include "backend/seatbelt/seatbelt.h"
#include "os/landlock_abi.h"

#ifdef __APPLE__
const Backend *const ladder_backends[] = {&seatbelt_backend, NULL};
#else
const Backend *const ladder_backends[] = {&native_backend, &bwrap_backend, &landlock_backend, NULL};
#endif

/* The policy's own, else $HUTCH_BACKEND's, unless the policy turns the walls off. */
static const char *wanted_backend(const Policy *policy)
{
    const char *outside = getenv("HUTCH_BACKEND");
    if (!outside || !*outside || same(policy_text(policy, OPT_ISOLATION) ?: "", "off"))
        outside = "auto";
    return policy_text(policy, OPT_BACKEND) ?: outside;
}

static int check_backend_variable(Error *err)
{
    const char *outside = getenv("HUTCH_BACKEND");
    if (!outside || !*outside || option_has_choice(OPT_BACKEND, outside))
        return 0;
    fail(err, "policy", "HUTCH_BACKEND is \"%s\", which means nothing to hutch", outside);
    return with_fix(err, "set it to one of %s, or unset it", options[OPT_BACKEND].placeholder);
}

int isolation_of(const Policy *policy, Isolation *isolation, Error *err)
{
    static const char *const words[] = {"required", "preferred", "off"};
    const char *outside = getenv("HUTCH_ISOLATION");
    const char *word = policy_text(policy, OPT_ISOLATION);
    /* Naming a backend is an explicit setting too. */
    if (!word && !same(wanted_backend(policy), "auto"))
        word = words[ISOLATION_REQUIRED];
    bool is_known = !outside || !*outside;
    *isolation = ISOLATION_REQUIRED;
    for (Isolation level = 0; level < COUNT(words); level++) {
        is_known = is_known || same(outside, words[level]);
        if (same(word ?: outside ?: "", words[level]))
            *isolation = level;
    }
    if (is_known)
        return 0;
    fail(err, "policy", "HUTCH_ISOLATION is \"%s\", which means nothing to hutch", outside);
    return with_fix(err, "set it to required, preferred or off, or unset it");
}

/* Without a mount or a rule that denies, git's hooks are as writable as the folder around them. */
static bool keeps_files(const Backend *backend)
{
    return !backend->is_in_place || backend->can_deny;
}

int ladder_begin(Ladder *ladder, const Policy *policy, Error *err)
{
    *ladder = (Ladder){0};
    if (check_backend_variable(err) < 0 || isolation_of(policy, &ladder->isolation, err) < 0)
        return -1;
    const char *wanted = wanted_backend(policy);
    if (ladder->isolation == ISOLATION_OFF && !same(wanted, "auto")) {
        fail(err, "policy", "--backend %s contradicts --isolation off", wanted);
        return with_fix(err, "leave one of them out");
    }
    size_t count = 0;
    for (size_t i = 0; ladder_backends[i] && ladder->isolation != ISOLATION_OFF; i++) {
        const Backend *backend = ladder_backends[i];
        if (same(wanted, "auto") && ladder->isolation == ISOLATION_REQUIRED &&
            !keeps_files(backend))
            ladder->left_out = backend;
        else if (same(wanted, "auto") || same(wanted, backend->name))
            ladder->backends[count++] = backend;
    }
    if (ladder->isolation != ISOLATION_REQUIRED)
        ladder->backends[count++] = &none_backend;
    if (count > 0)
        return 0;
    fail(err, wanted, "the %s backend does not run on this operating system", wanted);
    return with_fix(err, "leave --backend out");
}

/* Whether the host forbids the backend. A shortage or a bad path never leads to a weaker one. */
static bool is_unavailable(const Error *err)
{
    static const char *const codes[] = {"_namespace", "binds", "procfs",  "seccomp",
                                        "landlock",   "bwrap", "seatbelt"};
    static const int refusals[] = {0,      EPERM,  EACCES, ENOSYS, EOPNOTSUPP,
                                   EINVAL, ENOSPC, EROFS,  EBUSY};
    bool has_code = false;
    bool has_errno = false;
    for (size_t i = 0; i < COUNT(codes); i++)
        has_code |= ends_with(err->code, codes[i]);
    for (size_t i = 0; i < COUNT(refusals); i++)
        has_errno |= err->errnum == refusals[i];
    return has_code && has_errno;
}

static void offer_left_out(const Backend *backend, Error *err)
{
    Error strongest = *err;
    error_set_fix(err,
                  "%.280s%saccept weaker walls with --backend %s, or HUTCH_BACKEND=%s in a "
                  "container image: commands can then plant git hooks, and change the modes of "
                  "your files outside",
                  strongest.fix, strongest.fix[0] ? "; or " : "", backend->name, backend->name);
}

bool ladder_descend(Ladder *ladder, Error *err)
{
    bool is_refusal = same(err->code, "unenforceable");
    if (!is_refusal && !is_unavailable(err))
        return false;
    if (ladder->at == 0)
        ladder->strongest = *err;
    else if (is_refusal)
        ladder->refusal = *err;
    if (ladder->backends[ladder->at + 1]) {
        ladder->at++;
        return true;
    }
    /* Report the strongest backend's failure, since fixing that makes the others needless. */
    *err = ladder->strongest;
    size_t length = strlen(err->message);
    if (ladder->refusal.code[0])
        snprintf(err->message + length, sizeof err->message - length, "; and %.700s",
                 ladder->refusal.message);
    if (ladder->left_out && !same(err->code, "seccomp") && landlock_abi() >= LANDLOCK_ABI_REFER)
        offer_left_out(ladder->left_out, err);
    return false;
}

const char *ladder_explain(const Ladder *ladder, Arena *arena)
{
    if (ladder->at == 0)
        return NULL;
    return arena_printf(arena, "fell back to the %s backend: %s", ladder_backend(ladder)->name,
                        ladder->strongest.message);
}
