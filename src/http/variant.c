#include "http/variant.h"

#include "http/api/body.h"

/* The options that give a sandbox a network. */
static const OptionId network_options[] = {
    OPT_NET,       OPT_ALLOW_HOST, OPT_DENY_HOST, OPT_ASK,     OPT_ASK_TIMEOUT, OPT_ALLOW_HTTP,
    OPT_DENY_HTTP, OPT_SECRET,     OPT_HOST_PORT, OPT_PUBLISH, OPT_SOCKET};

bool site_has_network(const Site *site)
{
    for (size_t i = 0; i < COUNT(network_options); i++)
        if (policy_has(site->policy, network_options[i]))
            return true;
    return false;
}

bool site_offers_image(const Site *site, const char *name)
{
    return strings_contain(&site->images, name);
}

const char *variant_check_image(const Site *site, const json_t *value, Error *err)
{
    const char *name = body_text(value, "image", err);
    if (!name || site_offers_image(site, name))
        return name;
    fail(err, "ceiling", "this server does not offer the image \"%.100s\"", name);
    with_fix(err, "start it with --allow-image NAME");
    return NULL;
}

int variant_check_user(const Site *site, const char *user, Error *err)
{
    const char *fixed = policy_text(site->policy, OPT_USER);
    if (!fixed || same(fixed, user))
        return 0;
    fail(err, "ceiling", "this server runs every command as %.100s", fixed);
    return with_fix(err, "name no user, or start the server without --user");
}

Policy *variant_policy(const Site *site, const Policy *base, const json_t *variant, Error *err)
{
    CLEANUP(policy_release) Policy *policy = policy_copy(base, err);
    const char *place = json_get_text(variant, "workdir_at");
    const char *image = json_get_text(variant, "image");
    unsigned long long memory = (unsigned long long)json_get_integer(variant, "memory");
    if (!policy || (place && policy_add(policy, OPT_WORKDIR_AT, place, NULL, "/", err) < 0))
        return NULL;
    if (image && site_offers_image(site, image)) {
        policy->values[OPT_PYTHON].count = 0; /* an image has its own */
        if (policy_add(policy, OPT_IMAGE, image, NULL, NULL, err) < 0)
            return NULL;
    }
    if (memory && memory <= site->ceiling.memory &&
        policy_add(policy, OPT_MEMORY, arena_printf(&policy->arena, "%llu", memory), NULL, NULL,
                   err) < 0)
        return NULL;
    for (size_t i = 0; json_get_flag(variant, "offline") && i < COUNT(network_options); i++)
        policy->values[network_options[i]].count = 0;
    return TAKE(policy);
}
