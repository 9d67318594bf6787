#include <stdio.h>
#include <strings.h>
#include <termios.h>

#include "cli/workspace/commands.h"
#include "os/wakeup.h"
#include "workspace/asker.h"
#include "workspace/listing.h"
#include "workspace/log.h"

enum {
    INPUT_ENDED = 1
};

/* Keys that were pressed before the question was on the screen must not answer it. */
static int put_question(Asker *asker, const char *name, const HostQuestion *question, Error *err)
{
    AUTO_BUF Buf prompt = {0};
    buf_printf(&prompt, "%s wants to connect to %s and waits %d s. Allow? [y/n] ", name,
               question->host, question->seconds_left);
    best_effort(tcflush(STDIN_FILENO, TCIFLUSH));
    if (print_text(&prompt, err) < 0)
        return -1;
    AUTO_FREE char *line = NULL;
    if (getline(&line, &(size_t){0}, stdin) < 0)
        return INPUT_ENDED;
    line[strcspn(line, " \t\r\n")] = '\0';
    bool allows = strcasecmp(line, "y") == 0 || strcasecmp(line, "yes") == 0;
    if (allows || strcasecmp(line, "n") == 0 || strcasecmp(line, "no") == 0)
        return asker_answer(asker, question->host, allows, err);
    print_note("left open; to allow it later: hutch allow %s '%s'", name, question->host);
    return 0;
}

static int run_answer(const Arguments *arguments, Error *err)
{
    const char *name = arguments->words.items[0];
    AUTO_STORE Store *store = listing_open(name, err);
    AUTO_ASKER Asker *asker = store ? asker_new(store, err) : NULL;
    if (!asker)
        return -1;
    if (isatty(STDERR_FILENO))
        print_note("waiting for the questions of %s; Ctrl-C ends this", name);
    int outcome = 0;
    while (outcome == 0 && !log_has_ended(store)) {
        HostQuestion question;
        if (asker_next(asker, &question))
            outcome = put_question(asker, name, &question, err);
        else
            wait_readable(-1, -1, LOG_POLL_MS);
    }
    return outcome < 0 && !log_has_ended(store) ? -1 : 0;
}

const Subcommand answer_subcommand = {
    .name = "answer",
    .usage = "NAME",
    .summary = "be asked about the hosts that a sandbox with --ask wants to reach",
    .details =
        "Run it in a second terminal. \"y\" adds a rule as `hutch allow` does, \"n\" one as\n"
        "`hutch allow --deny` does, and anything else leaves the question open.",
    .example = "hutch answer chat-42",
    .min_words = 1,
    .max_words = 1,
    .run = run_answer,
};
