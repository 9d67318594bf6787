/*
 * What an agent has in a workspace besides its tools: skills, offloaded context, instructions and
 * further MCP servers. Include <hutch.h>, not this file. The manuals are docs/skills.md and
 * docs/mcp.md. Many threads may use these at once, and every path that they give is one inside.
 */
#ifndef HUTCH_AGENT_H
#define HUTCH_AGENT_H

#include "hutch/workspace.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Skills. One is {"name", "description", "path", "error"}. An unknown name is "no_skill". */

/* An array, sorted by name. */
char *hutch_skill_list(hutch_sandbox *sandbox, hutch_error **error);
/* One skill, with its Markdown as "body". */
char *hutch_skill_read(hutch_sandbox *sandbox, const char *name, hutch_error **error);
/* Copies in a host folder that has a SKILL.md, and describes it. `flags` is 0 or HUTCH_REPLACE. */
char *hutch_skill_add(hutch_sandbox *sandbox, const char *folder, unsigned flags,
                      hutch_error **error);
int hutch_skill_remove(hutch_sandbox *sandbox, const char *name, hutch_error **error);

/* Offloading. Each gives the file's path. The ids of sessions and calls may be any text. */

/* Adds lines, such as one message in JSON each, to the session's context.jsonl. */
char *hutch_offload_context(hutch_sandbox *sandbox, const char *session, const void *lines,
                            size_t size, hutch_error **error);
/* Stores a tool's result. An earlier one of the same call is kept. */
char *hutch_offload_result(hutch_sandbox *sandbox, const char *session, const char *call,
                           const void *data, size_t size, hutch_error **error);
/* Stores bytes under their SHA-256, with an extension for the type, which may be NULL. */
char *hutch_offload_media(hutch_sandbox *sandbox, const char *mime_type, const void *data,
                          size_t size, hutch_error **error);

/* Instructions */

/*
 * Text for a model's prompt: the template with each {{placeholder}} filled in. NULL stands for the
 * default one. "{{skills_dir}}", "{{sessions_dir}}" or "{{data_dir}}" alone gives that folder.
 */
char *hutch_instructions(hutch_sandbox *sandbox, const char *text, hutch_error **error);
const char *hutch_instructions_template(void);

/*
 * The gateway. Its servers' tools are among those of hutch_tools, as SERVER__TOOL, and are called
 * like any other. An unknown name is "no_server".
 */

/*
 * Adds the servers of {"mcpServers": {...}}, all or none, and starts none. Takes HUTCH_REPLACE.
 * A key in a remote server's headers is not stored: this handle passes it on at each start.
 */
int hutch_gateway_add(hutch_sandbox *sandbox, const char *json, unsigned flags,
                      hutch_error **error);
/* Returns once the server has ended. */
int hutch_gateway_remove(hutch_sandbox *sandbox, const char *name, hutch_error **error);
/* What `hutch gateway ls --json` prints. It starts nothing. */
char *hutch_gateway_list(hutch_sandbox *sandbox, hutch_error **error);
/* Starts one server and gives its tools. If it fails to start, the error has the end of its log. */
char *hutch_gateway_tools(hutch_sandbox *sandbox, const char *name, hutch_error **error);

#ifdef __cplusplus
}
#endif

#endif
