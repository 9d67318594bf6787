#include "keeper/steps.h"

#include <poll.h>

#include "workspace/layout.h"

#define STEP_TIME_LIMIT "30m"
#define CHECK_TIME_LIMIT "1m"
#define LOG_FILE "setup.log"

enum {
    TAIL_BYTES = 900, /* of the log, in a message */
    TAIL_LINES = 12,
};

/*
 * Each kind lists what it installed in a file "installed", and its check looks for each of those.
 * Versions are left out, since a later `pip install` may change them on purpose.
 */
#define PYTHON_PRELUDE                                                                             \
    "venv=" LAYOUT_PYTHON "\n"                                                                     \
    "runs() {\n"                                                                                   \
    "  test -x $venv/bin/pip && $venv/bin/python -I -c \\\n"                                       \
    "    'import sys, pip; sys.exit(sys.prefix != sys.argv[1])' $venv 2>/dev/null\n"               \
    "}\n"

static const char make_venv[] = {
#include "keeper/make_venv.py.h"
    '\0'};

static const char pip_script[] = PYTHON_PRELUDE
    "make_venv=$1; shift\n"
    "runs || { rm -rf $venv; python3 -I -c \"$make_venv\" $venv; }\n"
    "$venv/bin/python -I -m pip install --disable-pip-version-check --no-input \"$@\"\n"
    "cd $venv\n"
    "for info in lib/python*/site-packages/*.dist-info; do echo \"${info%-*-info}\"; done "
    ">installed\n";

static const char pip_check[] = PYTHON_PRELUDE
    "runs; cd $venv\n"
    "while read -r name; do set -- \"$name\"-*.dist-info; test -d \"$1\"; done <installed\n";

static const char npm_script[] =
    "npm install --global --prefix " LAYOUT_NPM
    " --no-audit --no-fund --no-update-notifier \"$@\"\n"
    "cd " LAYOUT_NPM "\n"
    "for file in lib/node_modules/*/package.json lib/node_modules/@*/*/package.json; do\n"
    "  if test -f \"$file\"; then echo \"$file\"; fi\n"
    "done >installed\n";

static const char npm_check[] = "cd " LAYOUT_NPM "\n"
                                "while read -r file; do test -f \"$file\"; done <installed\n";

typedef struct StepKind {
    OptionId option;
    const char *label;
    const char *script; /* takes all the option's values at once; NULL where each is a script */
    const char *check;
    const char *helper; /* a program that the script gets before the values; or NULL */
} StepKind;

static const StepKind usual_kinds[] = {
    {OPT_PIP, "pip install", pip_script, pip_check, make_venv},
    {OPT_NPM, "npm install", npm_script, npm_check},
    {OPT_SETUP},
};

/* An image's own folders are writable, and a commit keeps them without any variable. */
static const StepKind image_kinds[COUNT(usual_kinds)] = {
    {OPT_PIP, "pip install",
     "PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore "
     "python3 -m pip install --disable-pip-version-check --no-input \"$@\""},
    {OPT_NPM, "npm install",
     "npm install --global --no-audit --no-fund --no-update-notifier \"$@\""},
    {OPT_SETUP},
};

static const StepKind *kinds_for(const Policy *policy)
{
    return policy_has(policy, OPT_IMAGE) ? image_kinds : usual_kinds;
}

void steps_list(const Policy *policy, SetupSteps *steps)
{
    const StepKind *kinds = kinds_for(policy);
    for (const StepKind *kind = kinds; kind < kinds + COUNT(usual_kinds); kind++) {
        size_t count = policy->values[kind->option].count;
        size_t each = kind->script ? count : 1;
        for (size_t at = 0; at < count; at += each)
            vec_push(steps, (SetupStep){kind, policy->values[kind->option].items + at, each});
    }
}

bool step_installs_packages(const SetupStep *step)
{
    return step->kind->script;
}

static Command *script_command(const char *const *argv, const char *time_limit, Error *err)
{
    AUTO_COMMAND Command *command = check_memory(command_new(argv), err);
    if (!command || command_set(command, "merge_stderr", "true", err) < 0 ||
        command_set(command, "max_output", "256K", err) < 0 ||
        command_set(command, "timeout", time_limit, err) < 0 ||
        command_set(command, "idle_timeout", time_limit, err) < 0)
        return NULL;
    return TAKE(command);
}

static Command *step_command(const SetupStep *step, Error *err)
{
    const char *script = step->kind->script;
    AUTO_VEC Strings argv = {0};
    vec_push(&argv, "/bin/sh");
    vec_push(&argv, script ? "-ec" : "-c");
    if (script) {
        vec_push(&argv, script);
        vec_push(&argv, "set-up");
    }
    if (step->kind->helper)
        vec_push(&argv, step->kind->helper);
    for (size_t i = 0; i < step->value_count; i++)
        vec_push(&argv, step->values[i].text);
    if (!vec_push(&argv, NULL)) {
        fail_memory(err);
        return NULL;
    }
    return script_command(argv.items, STEP_TIME_LIMIT, err);
}

/* Passes on the output as it comes if `shown`, and cancels the command when the keeper stops. */
static Result *run_command(Sandbox *sandbox, const Command *command, bool shown, Error *err)
{
    AUTO_PROCESS Process *process = process_start(sandbox, command, err);
    if (!process)
        return NULL;
    struct pollfd watched[] = {{server_stop_fd(), POLLIN},
                               {hutch_process_fd(process, NULL), POLLIN}};
    if (watched[1].fd < 0) {
        fail_errno(err, "watch a set-up step");
        return NULL;
    }
    char piece[4 * KIB];
    hutch_stream stream;
    for (ssize_t size; (size = hutch_process_read(process, &stream, piece, sizeof piece, 0));) {
        if (size > 0 && shown)
            server_announce(json_pack("{so}", "output", json_text_sized(piece, (size_t)size)));
        if (poll(watched, COUNT(watched), size > 0 ? 0 : -1) > 0 && watched[0].revents) {
            fail(err, "stopped", "the workspace was stopped during its set-up");
            return NULL;
        }
    }
    return process_finish(TAKE(process));
}

static bool succeeded(const Result *result)
{
    return result && result->status == STATUS_EXITED && result->exit_code == 0;
}

/* The last lines, side by side, since a message is one line. */
static void add_tail(Buf *out, const Buf *log)
{
    const char *first = buf_text(log);
    const char *end = first + log->size;
    while (end > first && strchr("\r\n ", end[-1]))
        end--;
    const char *start = end;
    for (int lines = 0; start > first && end - start < TAIL_BYTES; start--)
        if (start[-1] == '\n' && ++lines == TAIL_LINES)
            break;
    for (; start < end; start++)
        if (*start == '\n')
            buf_puts(out, " | ");
        else if (*start && *start != '\r')
            buf_putc(out, *start);
}

static int fail_step(const Store *store, const char *title, const Result *result, Error *err)
{
    AUTO_BUF Buf how = {0};
    result_describe_end(result, &how);
    if (how.size == 0)
        buf_printf(&how, "exit status %d", result_shell_status(result));
    AUTO_BUF Buf tail = {0};
    add_tail(&tail, &result->output[0].kept);
    bool logged = store_write_file(store, LOG_FILE, &result->output[0].kept, err) == 0;
    fail(err, "setup", "set-up step %s failed (%s)%s%s", title, buf_text(&how),
         tail.size ? "; its log ends: " : "", buf_text(&tail));

    const json_t *refusal = json_array_get(result->denied, 0);
    if (json_get_text(refusal, "reason"))
        return with_fix(err, "%s: %s", json_get_text(refusal, "reason"),
                        json_get_text(refusal, "fix") ?: "");
    const char *wanted = json_get_text(refusal, "target");
    if (wanted)
        return with_fix(err, "it was refused the network; try --setup-allow-host %s", wanted);
    if (logged && !store_is_unnamed(store))
        return with_fix(err, "the log is %s/" LOG_FILE, store->path);
    return -1;
}

int step_run(const Store *store, Sandbox *sandbox, const SetupSteps *steps, size_t index,
             Error *err)
{
    const SetupStep *step = &steps->items[index];
    AUTO_BUF Buf words = {0};
    buf_puts(&words, step->kind->label ?: "");
    for (size_t i = 0; i < step->value_count; i++)
        buf_printf(&words, "%s%s", words.size ? " " : "", step->values[i].text);
    /* By way of an Error, which stars credentials and makes control characters harmless. */
    Error title;
    error_set(&title, 0, "", "%zu of %zu, `%.200s`,", index + 1, steps->count, buf_text(&words));
    server_announce(
        json_pack("{so}", "step", json_text_sized(title.message, strlen(title.message) - 1)));

    AUTO_COMMAND Command *command = step_command(step, err);
    AUTO_RESULT Result *result = command ? run_command(sandbox, command, true, err) : NULL;
    if (!result)
        return -1;
    return succeeded(result) ? 0 : fail_step(store, title.message, result, err);
}

bool steps_products_work(Sandbox *sandbox, const Policy *policy)
{
    const StepKind *kinds = kinds_for(policy);
    for (const StepKind *kind = kinds; kind < kinds + COUNT(usual_kinds); kind++) {
        if (!kind->check || !policy_has(policy, kind->option))
            continue;
        Error err;
        const char *argv[] = {"/bin/sh", "-ec", kind->check, NULL};
        AUTO_COMMAND Command *command = script_command(argv, CHECK_TIME_LIMIT, &err);
        AUTO_RESULT Result *result = command ? run_command(sandbox, command, false, &err) : NULL;
        if (!succeeded(result))
            return false;
    }
    return true;
}
