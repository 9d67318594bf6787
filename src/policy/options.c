#include "policy/options.h"

#include <ctype.h>
#include <stdio.h>

#include "base/text.h"

enum {
    LIST = OPTION_LIST,
    CALL = OPTION_PER_CALL,
    WORKSPACE = OPTION_WORKSPACE,
};

/* clang-format off */
const Option options[OPT_COUNT] = {
    [OPT_IMAGE] = {"image", VALUE_TEXT, 0, "Files", "IMAGE",
        "have this image as the root file system, and nothing of the host's system"},
    [OPT_ALLOW_IMAGE] = {"allow_image", VALUE_TEXT, LIST, "Files", "NAME",
        "for serve alone: let a request choose this image"},
    [OPT_WORKDIR] = {"workdir", VALUE_PATH, 0, "Files", "DIR",
        "the writable folder to start in (default: the current one, but an empty private one "
        "for create, mcp and serve)"},
    [OPT_WORKDIR_AT] = {"workdir_at", VALUE_PATH, OPTION_INSIDE, "Files", "PATH",
        "show the workdir at this path instead of its own"},
    [OPT_READ] = {"read", VALUE_PATH, LIST, "Files", "PATH",
        "show a file or folder read-only"},
    [OPT_WRITE] = {"write", VALUE_PATH, LIST, "Files", "PATH",
        "show a file or folder writable"},
    [OPT_HIDE] = {"hide", VALUE_PATH, LIST, "Files", "PATH",
        "hide a file or folder; *, ? and ** match names"},
    [OPT_HOLD] = {"hold", VALUE_PATH, LIST, "Files", "PATH",
        "let the command change a path only in a private copy, for review"},
    [OPT_TMPFS] = {"tmpfs", VALUE_PATH, LIST, "Files", "PATH",
        "put a private, empty, writable folder here"},
    [OPT_MOUNT] = {"mount", VALUE_PATH_PAIR, LIST, "Files", "SRC DEST",
        "show SRC read-only at DEST"},
    [OPT_MOUNT_RW] = {"mount_rw", VALUE_PATH_PAIR, LIST, "Files", "SRC DEST",
        "show SRC writable at DEST"},
    [OPT_COW] = {"cow", VALUE_FLAG, 0, "Files", NULL,
        "keep changes to the workdir apart until they are applied"},
    [OPT_OVERLAY] = {"overlay", VALUE_PATH, LIST, "Files", "PATH",
        "show a folder writable, leaving the real one untouched"},
    [OPT_SYS] = {"sys", VALUE_FLAG, 0, "Files", NULL,
        "show /sys read-only"},
    [OPT_GPU] = {"gpu", VALUE_FLAG, 0, "Files", NULL,
        "show the GPU's devices and driver"},
    [OPT_PYTHON] = {"python", VALUE_PATH, 0, "Files", "PATH",
        "the interpreter that python3 means inside"},
    [OPT_USER_SITE] = {"user_site", VALUE_FLAG, 0, "Files", NULL,
        "show Python's user site-packages read-only"},
    [OPT_PRIVATE_CACHES] = {"private_caches", VALUE_FLAG, 0, "Files", NULL,
        "show none of the host's package and build caches"},
    [OPT_ALLOW_GIT_CONFIG] = {"allow_git_config", VALUE_FLAG, 0, "Files", NULL,
        "let the command change git's hooks and configuration"},
    [OPT_KEEP_HOME] = {"keep_home", VALUE_TEXT, 0, "Files", "LABEL",
        "keep the private home from run to run: one for each label and workdir"},
    [OPT_SETTINGS] = {"settings", VALUE_PATH, LIST, "Files", "PATH",
        "show a tool's settings, if any, without their credentials; the host's never change"},
    [OPT_ADD_FILE] = {"add_file", VALUE_TEXT, LIST, "Files", "PATH=TEXT",
        "make a file inside, unless a lasting home has it already"},

    [OPT_NET] = {"net", VALUE_CHOICE, 0, "Network", "none|host",
        "a private loopback alone (default), or the host's network"},
    [OPT_ALLOW_HOST] = {"allow_host", VALUE_TEXT, LIST, "Network", "HOST[:PORT]",
        "allow a name, *.domain, address, CIDR range, or * for all that is public"},
    [OPT_DENY_HOST] = {"deny_host", VALUE_TEXT, LIST, "Network", "HOST",
        "refuse a host, whatever allows it"},
    [OPT_ASK] = {"ask", VALUE_FLAG, 0, "Network", NULL,
        "have a connection to an unlisted host wait for your answer"},
    [OPT_ASK_TIMEOUT] = {"ask_timeout", VALUE_TIME, 0, "Network", "TIME",
        "how long it waits (default: 1m, at most 2m)"},
    [OPT_ALLOW_HTTP] = {"allow_http", VALUE_TEXT, LIST, "Network", "RULE",
        "allow only such requests to a host: 'METHOD HOST[:PORT]/PATH', with * in any part"},
    [OPT_DENY_HTTP] = {"deny_http", VALUE_TEXT, LIST, "Network", "RULE",
        "refuse such requests, whatever allows them"},
    [OPT_SECRET] = {"secret", VALUE_TEXT, LIST, "Network", "NAME@HOST[:PORT]",
        "keep $NAME outside, and add it to requests for that host alone"},
    [OPT_HOST_PORT] = {"host_port", VALUE_PORTS, LIST, "Network", "PORT",
        "make a port of the host's loopback appear inside"},
    [OPT_PUBLISH] = {"publish", VALUE_PORTS, LIST, "Network", "[HOSTPORT:]PORT",
        "make a port inside appear on the host's loopback"},
    [OPT_SOCKET] = {"socket", VALUE_PATH, LIST, "Network", "PATH",
        "pass one Unix socket"},

    [OPT_ENV] = {"env", VALUE_VARIABLE, LIST | CALL, "Environment", "NAME[=VALUE]",
        "set a variable, or pass on the caller's (also PREFIX*)"},
    [OPT_UNSET_ENV] = {"unset_env", VALUE_VARIABLE, LIST | CALL, "Environment", "NAME",
        "remove a variable (also PREFIX*)"},
    [OPT_INHERIT_ENV] = {"inherit_env", VALUE_FLAG, 0, "Environment", NULL,
        "pass on all of the caller's variables but credentials"},
    [OPT_USER] = {"user", VALUE_TEXT, CALL, "Environment", "NAME|UID[:GROUP]",
        "in an image, whom the command runs as (default: the image's user, or root)"},

    [OPT_MERGE_STDERR] = {"merge_stderr", VALUE_FLAG, CALL, "Streams", NULL,
        "send stderr to stdout, in the order written"},
    [OPT_ALLOW_CLIPBOARD] = {"allow_clipboard", VALUE_FLAG, CALL, "Streams", NULL,
        "let escape sequences write and read the terminal's clipboard"},

    [OPT_STOP_AFTER] = {"stop_after", VALUE_TIME, WORKSPACE, "Workspace", "TIME",
        "stop the workspace when it is unused for this long"},
    [OPT_CACHE_DIR] = {"cache_dir", VALUE_PATH, WORKSPACE, "Workspace", "DIR",
        "use this package cache instead of a private one"},
    [OPT_PIP] = {"pip", VALUE_TEXT, LIST | WORKSPACE, "Workspace", "PKG",
        "install a Python package during set-up"},
    [OPT_NPM] = {"npm", VALUE_TEXT, LIST | WORKSPACE, "Workspace", "PKG",
        "install a Node package during set-up"},
    [OPT_SETUP] = {"setup", VALUE_TEXT, LIST | WORKSPACE, "Workspace", "CMD",
        "run a shell command during set-up"},
    [OPT_SETUP_ALLOW_HOST] = {"setup_allow_host", VALUE_TEXT, LIST | WORKSPACE, "Workspace",
        "HOST[:PORT]", "allow a host during set-up alone"},
    [OPT_SKILL] = {"skill", VALUE_PATH, LIST | WORKSPACE, "Workspace", "DIR",
        "copy in a folder that has a SKILL.md, at the first start"},
    [OPT_PRELOAD] = {"preload", VALUE_TEXT, LIST | WORKSPACE, "Workspace", "MODULE[,...]",
        "import modules once, for every call of the python tool"},

    [OPT_TIMEOUT] = {"timeout", VALUE_TIME, CALL, "Limits", "TIME",
        "end the command after this long"},
    [OPT_IDLE_TIMEOUT] = {"idle_timeout", VALUE_TIME, CALL, "Limits", "TIME",
        "end the command when it prints nothing for this long"},
    [OPT_CPU_TIME] = {"cpu_time", VALUE_TIME, CALL, "Limits", "TIME",
        "processor time of all its processes together"},
    [OPT_MEMORY] = {"memory", VALUE_SIZE, CALL, "Limits", "SIZE",
        "real memory of all its processes together"},
    [OPT_PROCESSES] = {"processes", VALUE_COUNT, CALL, "Limits", "N",
        "processes and threads at one time (default: 10000)"},
    [OPT_FILE_SIZE] = {"file_size", VALUE_SIZE, CALL, "Limits", "SIZE",
        "the largest file that it may write"},
    [OPT_OPEN_FILES] = {"open_files", VALUE_COUNT, CALL, "Limits", "N",
        "open descriptors in each process"},
    [OPT_TMP_SIZE] = {"tmp_size", VALUE_SIZE, 0, "Limits", "SIZE",
        "room in /tmp and in each other private folder (default: 1G)"},
    [OPT_MAX_OUTPUT] = {"max_output", VALUE_SIZE, CALL, "Limits", "SIZE",
        "cut each captured stream to this (default: fail past 64M)"},

    [OPT_BACKEND] = {"backend", VALUE_CHOICE, 0, "Strength", "auto|native|bwrap|landlock|seatbelt",
        "the mechanism that builds the walls"},
    [OPT_ISOLATION] = {"isolation", VALUE_CHOICE, 0, "Strength", "required|preferred|off",
        "whether to refuse when the walls cannot be built"},
    [OPT_ALLOW_NESTING] = {"allow_nesting", VALUE_FLAG, 0, "Strength", NULL,
        "let the command make sandboxes of its own"},
};
/* clang-format on */

FlagName option_flag(OptionId id)
{
    FlagName flag;
    snprintf(flag.text, sizeof flag.text, "--%s", options[id].name);
    for (char *at = flag.text; (at = strchr(at, '_'));)
        *at = '-';
    return flag;
}

bool option_has_choice(OptionId id, const char *text)
{
    for (const char *word = options[id].placeholder; *word; word += *word == '|') {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncmp(word, text, length) == 0)
            return true;
        word += length;
    }
    return false;
}

static bool names_match(const char *given, const char *name)
{
    while (*name && (*given == *name || (*given == '-' && *name == '_'))) {
        given++;
        name++;
    }
    return *given == '\0' && *name == '\0';
}

/* The option that a slip of the hand most likely meant, or -1 if none is near. */
static int nearest_option(const char *name)
{
    char plain[sizeof(FlagName)];
    snprintf(plain, sizeof plain, "%s", name + strspn(name, "- "));
    for (char *at = plain; *at; at++)
        *at = (char)(*at == '-' ? '_' : tolower((unsigned char)*at));

    int nearest = -1;
    size_t least = strlen(plain) / 3 + 2;
    for (int id = 0; id < OPT_COUNT; id++) {
        size_t distance = text_distance(plain, options[id].name);
        if (starts_with(plain, options[id].name))
            distance = MIN(distance, 2);
        if (distance < least) {
            least = distance;
            nearest = id;
        }
    }
    return nearest;
}

int option_find(const char *name, bool as_flag, Error *err)
{
    if (as_flag && starts_with(name, "--"))
        name += 2;
    for (int id = 0; id < OPT_COUNT; id++)
        if (names_match(name, options[id].name))
            return id;

    int nearest = nearest_option(name);
    if (as_flag) {
        fail(err, "usage", "unknown option --%.100s", name);
        return nearest < 0 ? with_fix(err, "--help lists the options")
                           : with_fix(err, "did you mean %s?", option_flag(nearest).text);
    }
    fail(err, "policy", "unknown key \"%.100s\"", name);
    return nearest < 0 ? with_fix(err, "`hutch schema` lists the keys")
                       : with_fix(err, "did you mean \"%s\"?", options[nearest].name);
}
