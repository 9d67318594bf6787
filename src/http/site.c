#include "http/site.h"

#include "http/fresh.h"
#include "workspace/workspace.h"

/* A sandbox that could change the file would choose the token of the next start. */
static int hide_token(Policy *policy, const char *path, Error *err)
{
    if (policy_add(policy, OPT_HIDE, path, NULL, NULL, err) < 0)
        return -1;
    const Value *added = &policy->values[OPT_HIDE].items[policy->values[OPT_HIDE].count - 1];
    return vec_push(&policy->files, added->text) ? 0 : fail_memory(err);
}

/* Nor may one choose how the next start judges its answers. */
static int protect_languages(Policy *policy, const char *path, Error *err)
{
    Value file;
    if (policy_parse_value(policy, OPT_READ, path, NULL, NULL, &file, err) < 0)
        return -1;
    return vec_push(&policy->files, file.text) ? 0 : fail_memory(err);
}

/* The list is taken out of the policy, so that a longer one leaves the workspaces in reach. */
static int take_images(Site *site, Error *err)
{
    policy_each (image, site->stored, OPT_IMAGE)
        vec_push(&site->images, image->text);
    policy_each (image, site->stored, OPT_ALLOW_IMAGE)
        vec_push(&site->images, image->text);
    site->stored->values[OPT_ALLOW_IMAGE].count = 0;
    return site->images.failed ? fail_memory(err) : 0;
}

int site_open(Site *site, const Policy *policy, Error *err)
{
    site->stored = policy_with_cow_workdir(policy, err);
    if (!site->stored || random_hex(site->nonce, err) < 0 || take_images(site, err) < 0)
        return -1;
    if (site->token.is_exposed && hide_token(site->stored, site->token.path, err) < 0)
        return -1;
    if (site->settings.languages &&
        protect_languages(site->stored, site->settings.languages, err) < 0)
        return -1;
    site->policy = policy_copy(site->stored, err);
    if (!site->policy || policy_add_server_limits(site->policy, err) < 0 ||
        fresh_check(site->policy, &site->ceiling, &site->has_mounts, err) < 0)
        return -1;
    RunnerSettings jobs = {site->settings.languages, site->settings.jobs};
    site->runner = runner_new(site->policy, jobs, &site->runner_problem);
    if (site->runner || !jobs.languages)
        return 0;
    /* Whoever names languages has come for the jobs. */
    *err = site->runner_problem;
    return -1;
}

void site_close(Site *site)
{
    runner_free(TAKE(site->runner));
    vec_free(&site->images);
    policy_free(TAKE(site->policy));
    policy_free(TAKE(site->stored));
}
