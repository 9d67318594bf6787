/* The one table of options. Flags, policy-file keys, --help and the JSON Schema all read it. */
#pragma once

#include "base/json.h"

typedef enum {
    OPT_IMAGE,
    OPT_ALLOW_IMAGE,
    OPT_WORKDIR,
    OPT_WORKDIR_AT,
    OPT_READ,
    OPT_WRITE,
    OPT_HIDE,
    OPT_HOLD,
    OPT_TMPFS,
    OPT_MOUNT,
    OPT_MOUNT_RW,
    OPT_COW,
    OPT_OVERLAY,
    OPT_SYS,
    OPT_GPU,
    OPT_PYTHON,
    OPT_USER_SITE,
    OPT_PRIVATE_CACHES,
    OPT_ALLOW_GIT_CONFIG,
    OPT_KEEP_HOME,
    OPT_SETTINGS,
    OPT_ADD_FILE,
    OPT_NET,
    OPT_ALLOW_HOST,
    OPT_DENY_HOST,
    OPT_ASK,
    OPT_ASK_TIMEOUT,
    OPT_ALLOW_HTTP,
    OPT_DENY_HTTP,
    OPT_SECRET,
    OPT_HOST_PORT,
    OPT_PUBLISH,
    OPT_SOCKET,
    OPT_ENV,
    OPT_UNSET_ENV,
    OPT_INHERIT_ENV,
    OPT_USER,
    OPT_MERGE_STDERR,
    OPT_ALLOW_CLIPBOARD,
    OPT_STOP_AFTER,
    OPT_CACHE_DIR,
    OPT_PIP,
    OPT_NPM,
    OPT_SETUP,
    OPT_SETUP_ALLOW_HOST,
    OPT_SKILL,
    OPT_PRELOAD,
    OPT_TIMEOUT,
    OPT_IDLE_TIMEOUT,
    OPT_CPU_TIME,
    OPT_MEMORY,
    OPT_PROCESSES,
    OPT_FILE_SIZE,
    OPT_OPEN_FILES,
    OPT_TMP_SIZE,
    OPT_MAX_OUTPUT,
    OPT_BACKEND,
    OPT_ISOLATION,
    OPT_ALLOW_NESTING,
    OPT_COUNT,
} OptionId;

typedef enum {
    VALUE_FLAG,
    VALUE_TEXT,
    VALUE_CHOICE, /* one of the words in `placeholder`, which are split by "|" */
    VALUE_PATH,
    VALUE_PATH_PAIR,
    VALUE_VARIABLE,
    VALUE_SIZE, /* kept in bytes */
    VALUE_TIME, /* kept in microseconds */
    VALUE_COUNT,
    VALUE_PORTS, /* PORT or PORT:PORT, kept as text; a file may give a number */
} ValueType;

enum {
    OPTION_LIST = 1 << 0,      /* may be given many times */
    OPTION_PER_CALL = 1 << 1,  /* one command may have a value of its own */
    OPTION_WORKSPACE = 1 << 2, /* means nothing to a sandbox for one command */
    OPTION_INSIDE = 1 << 3,    /* a path that exists only inside, so it cannot be relative */
};

typedef struct {
    const char *name; /* as in a file; the flag has "-" for "_" */
    ValueType type;
    unsigned traits;
    const char *area;
    const char *placeholder;
    const char *help;
} Option;

extern const Option options[OPT_COUNT];

/* Takes either spelling. Returns the OptionId, or -1 with the nearest name as the fix. */
int option_find(const char *name, bool as_flag, Error *err);

/* Whether the word is one that a VALUE_CHOICE takes. */
bool option_has_choice(OptionId id, const char *text);

typedef struct {
    char text[32];
} FlagName;

/* "--idle-timeout" for OPT_IDLE_TIMEOUT. */
FlagName option_flag(OptionId id);

json_t *options_schema(void);
