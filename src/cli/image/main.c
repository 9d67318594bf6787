/* hutch-image, which `hutch image` executes with its arguments. */
#include <signal.h>
#include <sys/stat.h>

#include "cli/image/commit.h"
#include "cli/image/image.h"
#include "cli/subcommands.h"
#include "image/child.h"
#include "image/manifest.h"
#include "image/sources.h"
#include "image/worker.h"
#include "policy/quantity.h"
#include "sandbox/result.h"
#include "workspace/columns.h"

typedef struct {
    const Arguments *arguments;
    const char *const *operands;
    size_t operand_count;
    Images *images;
} Call;

/* Showing */

static void add_row(Table *table, const json_t *record)
{
    Digest id;
    table_add(table, "%s", json_get_text(record, "name"));
    table_add(table, "%.12s", digest_parse(json_get_text(record, "id"), &id) ? id.hex : "damaged");
    table_add(table, "%zu", json_array_size(json_object_get(record, "layers")));
    table_add(table, "%.1fM", (double)json_get_integer(record, "size") / MIB);
    table_add(table, "%s", time_at(record, "stored", false).text);
}

/* Without the fields that are the store's own business. */
static void make_public(json_t *record)
{
    json_object_del(record, "version");
    json_object_del(record, "blobs");
}

static int show(const Call *call, const json_t *answer, const Buf *text, Error *err)
{
    if (!answer)
        return fail_memory(err);
    return arguments_has(call->arguments, "json") ? print_json(answer, err) : print_text(text, err);
}

static int list(const Call *call, Error *err)
{
    AUTO_JSON json_t *records = images_list(call->images, err);
    if (!records)
        return -1;
    for (size_t i = 0; i < json_array_size(records); i++)
        make_public(json_array_get(records, i));
    AUTO_BUF Buf text = {0};
    table_show(&text, "NAME ID LAYERS SIZE STORED", records, add_row);
    return show(call, records, &text, err);
}

/* Removing */

static int prune(const Call *call, Error *err)
{
    int count = call->images->folder < 0 ? 0 : images_collect(call->images, err);
    if (count < 0)
        return with_context(err, "unused layers stay");
    AUTO_JSON json_t *answer = json_pack("{si}", "removed_layers", count);
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "removed %d unused layer%s\n", count, count == 1 ? "" : "s");
    return show(call, answer, &text, err);
}

static int remove_images(const Call *call, Error *err)
{
    bool has_failed = false;
    for (size_t i = 0; i < call->operand_count; i++)
        has_failed |= image_check_name(call->operands[i], err) < 0 ||
                      images_forget(call->images, call->operands[i], err) < 0;
    if (!has_failed)
        return prune(call, err);
    Error ignored;
    if (call->images->folder >= 0)
        images_collect(call->images, &ignored);
    return -1;
}

/* Adding */

typedef json_t *Source(const Call *call, Assembly *assembly, Error *err);

static json_t *import(const Call *call, Assembly *assembly, Error *err)
{
    return image_import(assembly, call->operands[0], call->operands[1], err);
}

static json_t *pull(const Call *call, Assembly *assembly, Error *err)
{
    const char *reference = call->operands[0];
    return image_pull(
        assembly, reference + (starts_with(reference, "docker://") ? strlen("docker://") : 0), err);
}

static json_t *build(const Call *call, Assembly *assembly, Error *err)
{
    AUTO_VEC Strings arguments = {0};
    vec_each (given, &call->arguments->flags)
        if (same(given->flag->name, "build-arg") && !vec_push(&arguments, given->value))
            return check_memory(NULL, err);
    Build wanted = {call->operands[0], arguments_value(call->arguments, "file"), arguments};
    return image_build(assembly, &wanted, call->operands[1], err);
}

static json_t *commit(const Call *call, Assembly *assembly, Error *err)
{
    return image_commit(assembly, call->operands[0], call->operands[1], err);
}

static void note_unpacking(size_t number, size_t count)
{
    print_note("unpacking layer %zu of %zu", number, count);
}

static int read_limits(const Arguments *arguments, Amount *limit, Error *err)
{
    if (size_parse(arguments_value(arguments, "max-size") ?: DEFAULT_MAX_SIZE, &limit->bytes, err) <
        0)
        return with_context(err, "--max-size");
    if (count_parse(arguments_value(arguments, "max-files") ?: DEFAULT_MAX_FILES, &limit->files,
                    err) < 0)
        return with_context(err, "--max-files");
    limit->files = MIN(limit->files, UINT32_MAX);
    return 0;
}

static int announce(const Call *call, json_t *record, Error *err)
{
    const char *architecture = json_get_text(record, "architecture") ?: "";
    if (*architecture && !same(architecture, IMAGE_ARCHITECTURE))
        print_note("the image is for %s, and this machine is " IMAGE_ARCHITECTURE, architecture);
    make_public(record);
    AUTO_BUF Buf text = {0};
    buf_printf(&text, "%s %s\n", json_get_text(record, "name"), json_get_text(record, "id"));
    return show(call, record, &text, err);
}

/* Collecting comes last, so that it can use the layers that an interrupted attempt has left. */
static int add(const Call *call, Source *source, Error *err)
{
    Error problem;
    AUTO_ASSEMBLY Assembly assembly = {call->images,
                                       .on_unpack = isatty(STDERR_FILENO) ? note_unpacking : NULL};
    if (read_limits(call->arguments, &assembly.limit, err) < 0)
        return -1;
    if (images_sweep(call->images, &problem) < 0)
        print_note("%s", problem.message);
    interrupts_catch();
    AUTO_JSON json_t *record = source(call, &assembly, err);
    assembly_free(&assembly);
    if (interrupts_check(&problem) == 0 && images_collect(call->images, &problem) < 0)
        print_note("unused layers stay: %s", problem.message);
    if (!record)
        return with_context(err, "%s", call->operands[0]);
    return announce(call, record, err);
}

/* Choosing the verb */

static const struct Verb {
    const char *name;
    const char *example;
    size_t least, most; /* operands */
    Source *source;     /* a second operand is the image's name */
    int (*run)(const Call *call, Error *err);
} verbs[] = {
    {"pull", "pull example.com/task:1", 1, 1, pull},
    {"import", "import task.tar task:1", 2, 2, import},
    {"build", "build . task:1", 2, 2, build},
    {"commit", "commit trial task:2", 2, 2, commit},
    {"ls", "ls", 0, 0, .run = list},
    {"rm", "rm task:1", 1, SIZE_MAX, .run = remove_images},
    {"prune", "prune", 0, 0, .run = prune},
};

static const struct Verb *find_verb(const Strings *words, Error *err)
{
    for (const struct Verb *verb = verbs; words->count > 0 && verb < verbs + COUNT(verbs); verb++) {
        if (!same(verb->name, words->items[0]))
            continue;
        if (words->count - 1 >= verb->least && words->count - 1 <= verb->most)
            return verb;
        fail(err, "usage", "too %s arguments for `hutch image %s`",
             words->count - 1 < verb->least ? "few" : "many", verb->name);
        with_fix(err, "for example: hutch image %s", verb->example);
        return NULL;
    }
    fail(err, "usage", "`hutch image` takes one of %.*s", (int)strcspn(image_subcommand.usage, " "),
         image_subcommand.usage);
    with_fix(err, "hutch image --help");
    return NULL;
}

static int run_verb(const Arguments *arguments, Error *err)
{
    const Strings *words = &arguments->words;
    const struct Verb *verb = find_verb(words, err);
    if (!verb || (verb->source && words->count > 2 && image_check_name(words->items[2], err) < 0))
        return -1;
    AUTO_IMAGES Images images;
    if (images_open(&images, verb->source, err) < 0)
        return -1;
    Call call = {arguments, words->items + 1, words->count - 1, &images};
    return verb->source ? add(&call, verb->source, err) : verb->run(&call, err);
}

static int run(const Arguments *arguments, Error *err)
{
    int status = run_verb(arguments, err);
    interrupts_deliver();
    if (status < 0 && arguments_has(arguments, "json")) {
        Error ignored;
        AUTO_JSON json_t *answer = json_pack("{so}", "error", json_from_error(err));
        if (answer)
            print_json(answer, &ignored);
    }
    return status;
}

int main(int argc, char **argv)
{
    /* No exit handler runs: LeakSanitizer's would need ptrace, which the sandbox refuses. */
    if (argc > 1 && same(argv[1], WORKER_FLAG))
        _exit(worker_main(argv + 2));
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    Error err;
    Subcommand image = image_subcommand;
    image.passes_on = false;
    image.run = run;
    int status = subcommand_run(&image, argv + (argc > 0), &err);
    if (status < 0)
        print_error(&err);
    return status < 0 ? EXIT_REFUSED : status;
}
