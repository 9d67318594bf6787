/*
 * Host rules that were added to a workspace after it was made. They are kept in the record's
 * section "network", as {"allow_host": [...], "deny_host": [...]}.
 */
#pragma once

#include "workspace/workspace.h"

/* Adds the section's rules to a policy. */
int workspace_add_hosts(const Store *store, Policy *policy, Error *err);
/* Whether it has a relay, or can get one. A library's handle would not hear of a late one. */
int workspace_check_relay(const Store *store, const Policy *policy, Error *err);
/* What to tell somebody who allows this rule, if it is for localhost; else NULL. */
const char *localhost_hint(Arena *arena, const char *text);
/* For the keeper, before it serves: sandboxes beside the workspace's must follow the rules too. */
void workspace_on_hosts_change(void (*listener)(void));
