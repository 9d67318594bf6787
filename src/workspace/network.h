/*
 * Host rules that were added to a workspace after it was made. They are kept in the record's
 * section "network", as {"allow_host": [...], "deny_host": [...]}.
 */
#pragma once

#include "workspace/workspace.h"

/* The keeper's request: give the relay the rules that are stored now. */
#define NETWORK_RELOAD "network_reload"

typedef enum {
    HOSTS_ALLOW,
    HOSTS_DENY,
    HOSTS_REMOVE,
} HostsChange;

/* Makes the change for all of those rules, or for none. */
int workspace_change_hosts(Sandbox *workspace, HostsChange change, const Strings *rules,
                           Error *err);
/* As hutch_network_rules. */
json_t *workspace_hosts(Sandbox *workspace, Error *err);
/* Adds the section's rules to a policy. */
int workspace_add_hosts(const Store *store, Policy *policy, Error *err);
