/* Network rules of a workspace. Include <hutch.h>, not this file. */
#ifndef HUTCH_NETWORK_H
#define HUTCH_NETWORK_H

#include "hutch/core.h"

#ifdef __cplusplus
extern "C" {
#endif

/*
 * These change the host rules of a workspace: at once if it runs, and for every later start until
 * it is reset. A rule is spelled as for "allow_host", or with a method first as for "allow_http".
 * Connections that are no longer allowed are ended.
 * An unnamed workspace must have been opened with a network rule; "deny_host" will do.
 */
int hutch_network_allow(hutch_sandbox *sandbox, const char *rule, hutch_error **error);
int hutch_network_deny(hutch_sandbox *sandbox, const char *rule, hutch_error **error);
/* Takes back a rule that one of those two added. */
int hutch_network_remove(hutch_sandbox *sandbox, const char *rule, hutch_error **error);
/*
 * {"allow_host": [...], "deny_host": [...]}: the policy's rules, and then those added since.
 * "allow_http", "deny_http" and "secret" follow where there are any.
 */
char *hutch_network_rules(hutch_sandbox *sandbox, hutch_error **error);

#ifdef __cplusplus
}
#endif

#endif
