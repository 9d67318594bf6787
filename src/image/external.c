#include "image/external.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/io.h"
#include "base/path.h"
#include "image/child.h"

typedef struct {
    const External *program;
    const char *draft;
    const char *scratch;
    int complaints;
} Launch;

int external_check(const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    for (const char *at = getenv("PATH") ?: "/bin:/usr/bin"; *at; at += *at == ':') {
        size_t length = strcspn(at, ":");
        if (access(path_join(&arena, arena_slice(&arena, at, length), name), X_OK) == 0)
            return 0;
        at += length;
    }
    fail(err, "not_installed", "this needs %s, which is not on PATH", name);
    return with_fix(err, "install the package %s, as with: sudo apt-get install %s", name, name);
}

static int execute(void *context, Error *err)
{
    const Launch *launch = context;
    const External *program = launch->program;
    AUTO_CLOSE int null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 ||
        dup2(program->shows_work || program->shows_progress ? STDERR_FILENO : null, STDOUT_FILENO) <
            0 ||
        (!program->shows_work && dup2(launch->complaints, STDERR_FILENO) < 0) ||
        chdir(launch->draft) < 0 || setenv("TMPDIR", launch->scratch, true) < 0)
        return fail_errno(err, "prepare %s", program->argv.items[0]);
    if (program->prepare && program->prepare(err) < 0)
        return -1;
    execvp(program->argv.items[0], (char *const *)program->argv.items);
    return fail_errno(err, "start %s", program->argv.items[0]);
}

/* Both programs end with a line such as: time="..." level=fatal msg="the cause" */
static const char *last_complaint(int file, Buf *text)
{
    if (lseek(file, 0, SEEK_SET) < 0 || read_all(file, text, MIB) < 0)
        return "";
    while (text->size > 0 && strchr("\n\" ", text->data[text->size - 1]))
        buf_resize(text, text->size - 1);
    const char *line = strrchr(buf_text(text), '\n');
    line = line ? line + 1 : buf_text(text);
    const char *message = strstr(line, " msg=\"");
    return message ? message + strlen(" msg=\"") : line;
}

int external_run(Images *images, External *program, const char *code, Error *err)
{
    if (!vec_push(&program->argv, NULL) || images->arena.failed)
        return fail_memory(err);
    AUTO_CLOSE int complaints = memfd_create("stderr", MFD_CLOEXEC);
    if (complaints < 0)
        return fail_errno(err, "make a file in memory");
    const char *scratch = images_draft_folder(images, err);
    Launch launch = {program, images->draft, scratch, complaints};
    int status =
        launch.scratch && interrupts_check(err) == 0 ? child_run(execute, &launch, err) : -1;
    if (status <= 0)
        return status;
    AUTO_BUF Buf text = {0};
    const char *cause = last_complaint(complaints, &text);
    return fail(err, code, "%s ended with status %d%s%s", program->argv.items[0], status,
                *cause ? ": " : "", cause);
}
