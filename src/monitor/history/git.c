/*
 * Asking git about objects that a command could have written. It runs in a sandbox of its own that
 * shows nothing but those, in a new repository that has none of the real one's settings.
 */
#include "monitor/history/parts.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/path.h"
#include "hutch.h"

/* Not the caller's, which may start in a folder that commands can write. */
#define SYSTEM_PATH "PATH=/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"

enum {
    ANSWER_MS = 10 * 1000
};

/* Linking the folders one by one leaves out `info`, with its alternates and its commit graph. */
static const char script[] =
    "export GIT_DIR=\"$HOME/git\" GIT_NO_REPLACE_OBJECTS=1 && "
    "mkdir -p \"$GIT_DIR/refs\" \"$GIT_DIR/objects\" && cd \"$GIT_DIR\" && "
    "ln -s \"$1\"/?? \"$1/pack\" objects && echo 'ref: refs/heads/none' >HEAD && "
    "printf %s \"$2\" >config && { [ -z \"$3\" ] || printf %s \"$3\" >shallow; } && "
    "shift 3 && exec git -c core.multiPackIndex=false \"$@\"";

size_t history_id_digits(const History *history)
{
    AUTO_ARENA Arena arena = {0};
    Saved config = snapshot_single(history, "config", &arena);
    const char *text = config.data ? arena_slice(&arena, config.data, config.size) : "";
    return strcasestr(text, "objectformat = sha256") ? ID_MAX : ID_SHA1;
}

static Sandbox *open_sandbox(const Monitor *monitor, const char *objects)
{
    const char *const wanted[][2] = {
        {"read", objects}, {"backend", monitor->backend}, {"timeout", "5m"}};
    const char *const environment[] = {SYSTEM_PATH, "HOME=/nonexistent", NULL};
    Error err;
    CLEANUP(policy_release) Policy *policy = policy_new();
    for (size_t i = 0; i < COUNT(wanted); i++)
        if (!policy || policy_add(policy, (OptionId)option_find(wanted[i][0], false, &err),
                                  wanted[i][1], NULL, NULL, &err) < 0)
            return NULL;
    PlanContext context = {environment, .without_workdir = true};
    return sandbox_open(&(SandboxConfig){policy, context, {.single = true}}, &err);
}

/* With a NULL `input`, the standard input stays open for later requests. */
static bool start(Monitor *monitor, History *history, const char *const *words, const Buf *input)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Strings argv = {0};
    const char *objects = path_join(&arena, history->path, "objects");
    Saved shallow = snapshot_single(history, "shallow", &arena);
    const char *first[] = {
        "sh",
        "-c",
        script,
        "sh",
        objects,
        history_id_digits(history) == ID_MAX
            ? "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\n"
            : "",
        shallow.data ? arena_slice(&arena, shallow.data, shallow.size) : ""};
    for (size_t i = 0; i < COUNT(first); i++)
        vec_push(&argv, first[i]);
    for (; *words; words++)
        vec_push(&argv, *words);
    AUTO_COMMAND Command *command = vec_push(&argv, NULL) ? command_new(argv.items) : NULL;
    git_stop(history);
    /* Refuses a symbolic link, by which a command could choose what this sandbox is shown. */
    AUTO_CLOSE int real_folder = folder_enter(AT_FDCWD, objects);
    if (!command || real_folder < 0 || !(history->sandbox = open_sandbox(monitor, objects)))
        return false;
    command->input_open = !input;
    if (input)
        buf_add(&command->input, input->data, input->size);
    Error err;
    return (history->git = process_start(history->sandbox, command, &err));
}

void git_stop(History *history)
{
    hutch_process_free(TAKE(history->git));
    sandbox_close(TAKE(history->sandbox));
    buf_free(&history->answer);
}

bool git_has_all(Monitor *monitor, History *history, const Refs *tips, bool is_partial)
{
    AUTO_BUF Buf ids = {0};
    vec_each (tip, tips)
        buf_printf(&ids, "%s\n", tip->id.text);
    const char *words[] = {
        "rev-list", "--objects", "--quiet", "--stdin", is_partial ? "--missing=allow-any" : NULL,
        NULL};
    AUTO_RESULT Result *result = !ids.failed && start(monitor, history, words, &ids)
                                     ? process_finish(TAKE(history->git))
                                     : NULL;
    git_stop(history);
    return result && result->status == STATUS_EXITED && result->exit_code == 0;
}

static bool read_more(History *history)
{
    enum {
        PIECE = 64 * KIB
    };
    uint64_t deadline_us = deadline_in_ms(ANSWER_MS);
    for (;;) {
        hutch_stream stream = HUTCH_STDOUT;
        char *room = buf_room(&history->answer, PIECE);
        ssize_t count =
            room ? hutch_process_read(history->git, &stream, room, PIECE, ms_until(deadline_us))
                 : 0;
        buf_resize(&history->answer, history->answer.size +
                                         (count > 0 && stream == HUTCH_STDOUT ? (size_t)count : 0));
        if (count <= 0 || stream == HUTCH_STDOUT)
            return count > 0;
    }
}

/* The answer is "ID TYPE SIZE\n", the bytes and a newline; or "ID missing\n". */
static const char *read_answer(History *history, Buf *out)
{
    static const char *const types[] = {"commit", "tree", "blob", "tag"};
    Buf *answer = &history->answer;
    buf_resize(answer, 0);
    while (!memchr(buf_text(answer), '\n', answer->size))
        if (answer->size > PATH_MAX || !read_more(history))
            return NULL;
    size_t head = strcspn(answer->data, "\n") + 1;
    const char *word = answer->data + strcspn(answer->data, " \n") + 1;
    for (size_t i = 0; i < COUNT(types) && word < answer->data + head; i++) {
        if (!starts_with(word, types[i]))
            continue;
        uint64_t size = strtoull(word + strlen(types[i]), NULL, 10);
        while (size > HISTORY_MAX_FILE || answer->size <= head + size)
            if (size > HISTORY_MAX_FILE || !read_more(history))
                return NULL;
        buf_add(out, answer->data + head, size);
        return types[i];
    }
    return "";
}

const char *git_read_object(Monitor *monitor, History *history, const ObjectId *id, Buf *out)
{
    char line[ID_MAX + 2];
    size_t length = (size_t)snprintf(line, sizeof line, "%s\n", id->text);
    Error err;
    buf_resize(out, 0);
    if (history->has_git_failed)
        return NULL;
    bool is_sent = (history->git ||
                    start(monitor, history, (const char *[]){"cat-file", "--batch", NULL}, NULL)) &&
                   process_write(history->git, line, length, ANSWER_MS, &err) == (ssize_t)length;
    const char *type = is_sent ? read_answer(history, out) : NULL;
    history->has_git_failed = !type;
    /* Git does not check this, and a command can write any bytes into an object's file. */
    return type && *type && same(object_id(type, out, length - 1).text, id->text) ? type : NULL;
}
