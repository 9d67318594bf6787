#include "cli/workspace/commands.h"
#include "workspace/files.h"

typedef struct {
    char name[STORE_MAX_NAME + 2]; /* empty for the host */
    const char *path;
} Side;

/* As with scp, a colon counts only before the first slash. */
static Side parse_side(const char *word)
{
    Side side = {.path = word};
    size_t length = strcspn(word, ":/");
    if (length > 0 && word[length] == ':') {
        memcpy(side.name, word, MIN(length, sizeof side.name - 1));
        side.path = word[length + 1] ? word + length + 1 : ".";
    }
    return side;
}

static int copy_from_stdin(Sandbox *workspace, const char *path, Error *err)
{
    AUTO_FILE File *file = file_create(workspace, path, -1, err);
    char piece[64 * KIB];
    for (ssize_t size; file && (size = read(STDIN_FILENO, piece, sizeof piece));) {
        if (size < 0)
            return fail_errno(err, "read the input");
        if (file_write(file, piece, (size_t)size, err) < 0)
            return -1;
    }
    return file ? file_commit(file, err) : -1;
}

static int copy_to_stdout(Sandbox *workspace, const char *path, Error *err)
{
    AUTO_FILE File *file = file_open(workspace, path, 0, err);
    char piece[64 * KIB];
    ssize_t size = -1;
    while (file && (size = file_read(file, piece, sizeof piece, err)) > 0)
        if (print_text(&(Buf){.data = piece, .size = (size_t)size}, err) < 0)
            return -1;
    return (int)size;
}

static int run_cp(const Arguments *arguments, Error *err)
{
    Side from = parse_side(arguments->words.items[0]);
    Side to = parse_side(arguments->words.items[1]);
    if (!from.name[0] == !to.name[0]) {
        fail(err, "usage", "exactly one of the two paths must be NAME:PATH, in a workspace");
        return with_fix(err, "start a host path that has a colon in it with ./");
    }
    AUTO_SANDBOX Sandbox *workspace =
        workspace_open(to.name[0] ? to.name : from.name, NULL, 0, err);
    if (!workspace || start_in_view(workspace, err) < 0)
        return -1;
    if (to.name[0])
        return same(from.path, "-") ? copy_from_stdin(workspace, to.path, err)
                                    : file_copy_in(workspace, from.path, to.path, err);
    return same(to.path, "-") ? copy_to_stdout(workspace, from.path, err)
                              : file_copy_out(workspace, from.path, to.path, err);
}

const Subcommand cp_subcommand = {
    .name = "cp",
    .usage = "SOURCE DESTINATION",
    .summary = "copy a file or folder into a workspace, or out of it",
    .details =
        "One side is NAME:PATH, as a command inside would see it. The other is a path on the "
        "host, or - for stdin or stdout.",
    .example = "hutch cp data.csv chat-42:data/",
    .min_words = 2,
    .max_words = 2,
    .run = run_cp,
};
