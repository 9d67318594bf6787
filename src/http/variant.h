/*
 * How a sandbox's policy may differ from the server's, as {"image": NAME, "workdir_at": PATH,
 * "memory": BYTES, "offline": true}. Nothing in it reaches past the ceiling.
 */
#pragma once

#include "http/site.h"

/*
 * A copy of `base` with the variant, which may be NULL. An image or a size that this server does
 * not allow is left out, so that a workspace which another server made with it is seen to differ.
 */
Policy *variant_policy(const Site *site, const Policy *base, const json_t *variant, Error *err);

/* Whether --image or --allow-image names it. */
bool site_offers_image(const Site *site, const char *name);
/* The same for a request's value. Returns the name; the error is "request" or "ceiling". */
const char *variant_check_image(const Site *site, const json_t *value, Error *err);
/* A request may name the user only if the server's policy leaves that open. */
int variant_check_user(const Site *site, const char *user, Error *err);
/* Whether "offline" would take anything away. */
bool site_has_network(const Site *site);
