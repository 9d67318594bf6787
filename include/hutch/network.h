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
 * "allow_http", "deny_http" and "secret" follow where there are any, and so do the "read", "write"
 * and "publish" of hutch_grant.
 */
char *hutch_network_rules(hutch_sandbox *sandbox, hutch_error **error);

/*
 * With the option "ask", a connection to an unlisted host waits for an answer. An asker hands those
 * questions to a callback, on the thread that serves it. So serve it on a thread of its own, or
 * between short waits for the command. It may outlive what it was made from.
 */
typedef struct hutch_asker hutch_asker;

#define HUTCH_ALLOW 1 /* as hutch_network_allow */
#define HUTCH_DENY 2  /* as hutch_network_deny */

/*
 * `host` is HOST:PORT in ASCII letters, digits and "-_.:[]". The command has chosen it. Any other
 * answer than those two leaves the question to others.
 */
typedef int (*hutch_ask_callback)(void *context, const char *host);

hutch_asker *hutch_asker_new(hutch_sandbox *sandbox, hutch_error **error);
/* For a command of hutch_spawn that has not been waited for yet. */
hutch_asker *hutch_process_asker(hutch_process *process, hutch_error **error);
/* Returns HUTCH_AGAIN after the time-out, which may be -1, and 0 once the sandbox is deleted. */
int hutch_asker_serve(hutch_asker *asker, hutch_ask_callback callback, void *context,
                      int timeout_ms, hutch_error **error);
void hutch_asker_free(hutch_asker *asker);

#ifdef __cplusplus
}
#endif

#endif
