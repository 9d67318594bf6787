#include "cli/learn/propose.h"

#include "base/path.h"
#include "cli/cli.h"
#include "cli/learn/needs.h"
#include "policy/refusal.h"

enum {
    /* A new rule can show a link that leads further, or a folder in which something stays hidden.
     */
    MAX_ROUNDS = 6
};

typedef struct {
    const Usage *usage;
    Policy *policy;
    Arena arena;
    Sensitive sensitive;
    json_t *added; /* from a path to a bit for each WantKind */
} Proposal;

static void proposal_free(Proposal *proposal)
{
    arena_free(&proposal->arena);
    sensitive_close(&proposal->sensitive);
    json_decref(proposal->added);
}

static int set_flag(Policy *policy, OptionId id, Error *err)
{
    return policy_add(policy, id, NULL, NULL, NULL, err);
}

/* Two rules for one path would contradict each other. */
static void withdraw(Proposal *proposal, OptionId id, const char *path)
{
    size_t kept = 0;
    policy_each (value, proposal->policy, id)
        if (!same(path_clean(&proposal->arena, value->text), path))
            proposal->policy->values[id].items[kept++] = *value;
    proposal->policy->values[id].count = kept;
}

static void warn_of(Proposal *proposal, const Want *want)
{
    AUTO_FREE char *real = realpath(want->path, NULL);
    if (want->kind >= WANT_READ && (sensitive_is_credential(&proposal->sensitive, want->path) ||
                                    (real && sensitive_is_credential(&proposal->sensitive, real))))
        print_note("warning: the policy shows %s, which may hold credentials; take it out unless "
                   "the command needs them",
                   want->path);
    else if (want->kind == WANT_SOCKET)
        print_note(
            "warning: the policy passes the socket %s, whose server acts outside the sandbox",
            want->path);
}

static int add_rule(Proposal *proposal, const Want *want, Error *err)
{
    static const OptionId ids[] = {
        [WANT_FOLDER] = OPT_TMPFS,  [WANT_SCRATCH] = OPT_TMPFS, [WANT_READ] = OPT_READ,
        [WANT_CACHE] = OPT_OVERLAY, [WANT_WRITE] = OPT_WRITE,   [WANT_SOCKET] = OPT_SOCKET,
    };
    const char *path = want->path;
    if (path_within(path, "/sys"))
        return set_flag(proposal->policy, OPT_SYS, err);
    if (path_is_gpu(path))
        return set_flag(proposal->policy, OPT_GPU, err);
    if (want->kind > WANT_READ)
        withdraw(proposal, OPT_READ, path);
    withdraw(proposal, OPT_TMPFS, path);
    warn_of(proposal, want);
    return policy_add(proposal->policy, ids[want->kind], path, NULL, NULL, err);
}

/* Returns how many rules were new. */
static int add_rules(Proposal *proposal, const Plan *plan, Error *err)
{
    Survey survey = {&proposal->arena, plan, &proposal->sensitive};
    needs_find(&survey, proposal->usage);
    wants_fold(&survey);
    int count = survey.wants.failed || proposal->arena.failed ? fail_memory(err) : 0;
    vec_each (want, &survey.wants) {
        /* A rule cannot name what the command has removed. */
        if (count < 0 || uses_of(proposal->added, want->path) >= 1U << want->kind ||
            access(want->path, F_OK) < 0)
            continue;
        uses_add(proposal->added, want->path, 1U << want->kind);
        count = add_rule(proposal, want, err) < 0 ? -1 : count + 1;
    }
    vec_free(&survey.wants);
    return count;
}

/* The command has used the host's own paths, wherever the sandbox will show the workdir. */
static Plan *compile(const Policy *policy, const char *program, Error *err)
{
    CLEANUP(policy_release) Policy *in_place = policy_copy(policy, err);
    if (!in_place)
        return NULL;
    in_place->values[OPT_WORKDIR_AT].count = 0;
    return plan_compile(in_place, &(PlanContext){.program = program}, err);
}

int propose(const Usage *usage, const char *const *argv, Policy *policy, Error *err)
{
    CLEANUP(proposal_free) Proposal proposal = {usage, policy, .added = json_object()};
    sensitive_open(&proposal.sensitive);
    if (usage->has_32_bit)
        print_note("warning: a 32-bit program has run, which no policy allows");
    if (dials_propose(&usage->dials, policy, err) < 0 ||
        (usage->nests && set_flag(policy, OPT_ALLOW_NESTING, err) < 0))
        return -1;
    for (int round = 1;; round++) {
        CLEANUP(plan_release) Plan *plan = compile(policy, argv[0], err);
        if (!plan)
            return with_context(err, "what the command has used makes no policy");
        int count = round < MAX_ROUNDS ? add_rules(&proposal, plan, err) : 0;
        if (count < 0)
            return -1;
        if (count > 0)
            continue;
        vec_each (warning, &plan->warnings)
            print_note("%s", *warning);
        return propose_variables(usage, argv, plan, policy, err);
    }
}
