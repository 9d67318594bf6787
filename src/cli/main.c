#include <fcntl.h>

#include "backend/backend.h"
#include "base/random.h"
#include "cli/hints.h"
#include "cli/subcommands.h"
#include "sandbox/result.h"

/* If one were closed, a descriptor of ours would take its number and be handed to the command. */
static int open_standard_streams(Error *err)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            return fail_errno(err, "open /dev/null");
    return 0;
}

static int print_overview(Error *err)
{
    AUTO_BUF Buf text = {0};
    help_add_overview(&text);
    return print_text(&text, err);
}

static int print_version(Error *err)
{
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "hutch %s\n", HUTCH_VERSION);
    return print_text(&text, err);
}

static int dispatch(char **words, Error *err)
{
    if (!words[0]) {
        fail(err, "usage", "name a command, as in: hutch run -- make test");
        return with_fix(err, "hutch --help");
    }
    if (same(words[0], "--version") || same(words[0], "version"))
        return print_version(err);
    bool wants_help = same(words[0], "--help") || same(words[0], "-h") || same(words[0], "help");
    if (wants_help && !words[1])
        return print_overview(err);
    const Subcommand *subcommand = subcommand_find(words[wants_help], err);
    if (!subcommand)
        return -1;
    return wants_help ? subcommand_print_help(subcommand, err)
                      : subcommand_run(subcommand, words + 1, err);
}

/* The init of `run` is cloned before anything is read; see helper/own_init.h. */
static int dispatch_with_init(int argc, char **argv, Error *err)
{
    OwnInit init;
    if (argc > 2 && same(argv[1], "run") && own_init_clone(argv, &init))
        backend_offer_init(init);
    /* jansson would open /dev/urandom for this. */
    json_object_seed((size_t)random_for_name());
    int status = dispatch(argv + (argc > 0), err);
    backend_withdraw_init();
    return status;
}

int main(int argc, char **argv)
{
    Error err;
    int status = open_standard_streams(&err) < 0 ? -1 : dispatch_with_init(argc, argv, &err);
    if (status >= 0)
        return status;
    hint_other_workspaces(&err);
    print_error(&err);
    return EXIT_REFUSED;
}
