/* One agent tool, and one call of it. */
#pragma once

#include "sandbox/sandbox.h"
#include "tools/reply.h"
#include "workspace/operation.h"

typedef struct Toolbox Toolbox;

enum {
    CALL_STREAMS = 1 << 0, /* its output and results go to `progress` as they come: hutch/tools.h */
    CALL_IS_BRIEF = 1 << 1, /* for MCP: such output is a progress note, and results are abridged */
};

typedef struct {
    const char *name;
    const json_t *arguments; /* an object; NULL stands for an empty one */
    int cancel_fd;           /* becomes readable or hangs up to cancel the call; -1 for never */

    /*
     * May be NULL. Called on the calling thread, at most a few times a second, with
     * {"progress": a number that grows, "message": text}, and perhaps "total".
     */
    void (*progress)(void *listener, const json_t *note);
    void *listener;
    unsigned flags;
    Afterwards *afterwards; /* may be NULL; a tool may fill it in */
} ToolCall;

typedef enum {
    PARAMETER_TEXT,  /* a string without NUL */
    PARAMETER_BYTES, /* any string */
    PARAMETER_NAME,  /* a text that is not empty */
    PARAMETER_FLAG,
    PARAMETER_COUNT,     /* a whole number from 0 */
    PARAMETER_SECONDS,   /* a number above 0 */
    PARAMETER_VARIABLES, /* an object of texts, under names that a shell takes */
} ParameterType;

typedef struct {
    const char *name;
    ParameterType type;
    bool required;
    const char *description;
    const char *choices; /* the only values of a text, split by "|"; or NULL */
    int most;            /* of a count; or 0 */
} Parameter;

/* MCP's annotations. */
enum {
    TOOL_READ_ONLY = 1 << 0,
    TOOL_DESTRUCTIVE = 1 << 1,
    TOOL_IDEMPOTENT = 1 << 2,
    TOOL_USES_NETWORK = 1 << 3, /* an open world: the owner can allow a host at any time */
};

typedef struct {
    const char *name;
    const char *title;
    const char *description;
    unsigned traits;
    const Parameter *parameters; /* ends with {0}; gives the input schema, and checks each call */
    const char *result_schema;   /* the JSON of the structured result's "properties"; or NULL */

    /* The arguments have been checked. Returns a reply, or NULL to have the Error made into one. */
    json_t *(*run)(Toolbox *toolbox, const ToolCall *call, Error *err);
    /* In place of `run`, for a tool that parses the sandbox's bytes: the same, in hutch-tools. */
    json_t *(*run_confined)(const ToolCall *call, Error *err);
} Tool;

/* Its entry in MCP's tools/list. */
json_t *tool_describe(const Tool *tool);
/* Checks the arguments, runs the tool, and gives a reply whatever goes wrong. */
json_t *tool_run(const Tool *tool, Toolbox *toolbox, const ToolCall *call);

/* For a tool's `run`. An argument that is absent or null gives NULL, false or `fallback`. */
const json_t *call_value(const ToolCall *call, const char *name);
const char *call_text(const ToolCall *call, const char *name);
const char *call_bytes(const ToolCall *call, const char *name, size_t *size);
bool call_flag(const ToolCall *call, const char *name);
double call_number(const ToolCall *call, const char *name, double fallback);
