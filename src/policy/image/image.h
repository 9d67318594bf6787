/* --image: a view whose root is an overlay on the image's layers. */
#pragma once

#include "policy/compile.h"
#include "policy/image/record.h"

#define IMAGE_HOME "/root"

/*
 * Whether the sandbox is to have the ids 1 to 65535 beside root's. It does not if it can write a
 * folder of the host's: files there would come to belong to ids that their user cannot act as.
 */
bool image_has_subids(const Policy *policy, Subids *ids);
/* Refuses a change that would take them from a sandbox whose files may have them. */
int image_check_same_ids(const Policy *before, const Policy *after, Error *err);
/* The folder, beside a layer's root, that has copies of the files which are not root's. */
const char *image_owned_name(Arena *arena, Subids ids);

/* The steps of plan_compile. The first sets view->image if the policy names one. */
int image_choose(View *view, const PlanContext *context, Plan *plan, Error *err);
/* In place of the host's system, once the user's rules and the network's are in. */
int image_add(View *view, const Plan *plan, Error *err);
/* One of the image's variables, or NULL. PATH has a default. */
const char *image_variable(const Image *image, const char *name);
