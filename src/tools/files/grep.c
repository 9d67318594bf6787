#include "helper/builtin/tools.h"
#include "tools/files/hits.h"
#include "tools/files/inside.h"

enum {
    USUAL_HITS = 100,
    MOST_HITS = 2000,
    MOST_CONTEXT = 50,
};

typedef struct {
    const ToolCall *call;
    Arena arena;
    const char *path;
    bool is_folder;
    const char *glob; /* NULL if there is none, or for a single file */
    Pattern filter;
    Hits hits;
} Search;

typedef struct {
    const char *const *words;
    const char *context_option; /* leaves out the line between groups */
    const char *syntax;         /* of a regular expression; NULL for the program's own */
    void (*add_filter)(Search *search, Strings *argv);
} Engine;

static void filter_for_ripgrep(Search *search, Strings *argv)
{
    if (call_flag(search->call, "no_ignore"))
        vec_push(argv, "--no-ignore");
    if (search->glob)
        vec_push(argv, arena_printf(&search->arena, "--glob=%s", search->glob));
    vec_push(argv, "--glob=!.git");
}

/* grep knows only patterns for a file's name, so we filter what it finds. */
static void filter_for_grep(Search *search, Strings *argv)
{
    search->hits.filter = search->glob ? &search->filter : NULL;
    if (search->glob && !strpbrk(search->glob, "/{!?["))
        vec_push(argv, arena_printf(&search->arena, "--include=%s", search->glob));
}

/* Mapping a huge file would count against the memory limit. Sorting makes a cut repeatable. */
static const char *const ripgrep_words[] = {
    "rg",     "--no-config",  "--no-mmap",     "--sort=path",          "--hidden",
    "--crlf", "--no-heading", "--no-messages", "--no-ignore-messages", NULL,
};

static const char *const grep_words[] = {
    "grep", "-r", "-I", "-s", "--devices=skip", "--exclude-dir=.git", NULL,
};

/* In the order in which they are tried. */
static const Engine engines[] = {
    {ripgrep_words, "--no-context-separator", NULL, filter_for_ripgrep},
    {grep_words, "--no-group-separator", "-P", filter_for_grep},
    {(const char *const[]){BUILTIN_GREP, NULL}, "--no-group-separator", NULL, filter_for_grep},
};

static void add_form(Search *search, const Engine *engine, Strings *argv)
{
    static const char *const flags[] = {
        [HITS_LINES] = "-n", [HITS_FILES] = "-l", [HITS_COUNTS] = "-c"};
    vec_push(argv, "--null");
    vec_push(argv, "-H");
    vec_push(argv, flags[search->hits.form]);
    if (search->hits.context > 0) {
        vec_push(argv, arena_printf(&search->arena, "-C%zu", search->hits.context));
        vec_push(argv, engine->context_option);
    }
}

/* Returns as inside_run does. */
static int run_engine(Search *search, const Engine *engine, const char *pattern, const char *path,
                      Buf *errors, Error *err)
{
    AUTO_VEC Strings argv = {0};
    for (const char *const *word = engine->words; *word; word++)
        vec_push(&argv, *word);
    add_form(search, engine, &argv);
    engine->add_filter(search, &argv);
    if (call_flag(search->call, "ignore_case"))
        vec_push(&argv, "-i");
    if (call_flag(search->call, "literal") || engine->syntax)
        vec_push(&argv, call_flag(search->call, "literal") ? "-F" : engine->syntax);
    const char *const last[] = {"-e", pattern, "--", path, NULL};
    for (size_t i = 0; i < COUNT(last); i++)
        vec_push(&argv, last[i]);
    /* In a UTF-8 locale grep would take a Latin-1 file for a binary one. */
    ProgramRun run = {argv.items, "LC_ALL=C", search->is_folder ? search->path : NULL,
                      .sink = hits_take, &search->hits};
    return argv.failed || search->arena.failed ? fail_memory(err) : inside_run(&run, errors, err);
}

static bool has_complained(int exit_code, const Buf *errors)
{
    return exit_code > 1 && errors->size > 0;
}

/* A program that also complains of a harmless search lacks one of our options. */
static bool is_unusable(Search *search, const Engine *engine, int exit_code, const Buf *errors,
                        Error *err)
{
    if (exit_code < 0)
        return same(err->code, "not_found") || same(err->code, "cannot_execute");
    if (!has_complained(exit_code, errors) || search->hits.count > 0)
        return false;
    const char *glob = TAKE(search->glob);
    AUTO_BUF Buf probe_errors = {0};
    int probe = run_engine(search, engine, "x", "/dev/null", &probe_errors, err);
    search->glob = glob;
    return has_complained(probe, &probe_errors);
}

static int check_finish(const Search *search, int exit_code, const Buf *errors, Error *err)
{
    if (search->hits.has_more)
        return 0;
    if (has_complained(exit_code, errors) && search->hits.count == 0) {
        AUTO_BUF Buf complaint = {0};
        for (const char *at = buf_text(errors); *at; at++)
            if (!strchr(" \n", *at) || !strchr(" \n", at[1]))
                buf_putc(&complaint, (char)(*at == '\n' ? ' ' : *at));
        fail(err, "bad_pattern", "%s", buf_text(&complaint));
        return with_fix(err, "correct the pattern, or set `literal` to search for plain text; for "
                             "further options, run the program in shell");
    }
    if (exit_code > 1 && !search->is_folder)
        return fail(err, "file", "cannot read %s", search->path);
    return MIN(exit_code, 0);
}

static int run_search(Search *search, Error *err)
{
    const char *path = search->is_folder ? "." : search->path;
    if (same(path, "-"))
        path = "./-";
    for (size_t i = 0;; i++) {
        AUTO_BUF Buf errors = {0};
        int exit_code =
            run_engine(search, &engines[i], call_text(search->call, "pattern"), path, &errors, err);
        if (i + 1 == COUNT(engines) || !is_unusable(search, &engines[i], exit_code, &errors, err))
            return check_finish(search, exit_code, &errors, err);
    }
}

static int find_place(Search *search, Error *err)
{
    search->is_folder = true;
    search->hits.prefix = "";
    if (!*search->path || same(search->path, "."))
        return 0;
    AUTO_JSON json_t *info = inside_stat(search->path, err);
    if (!info)
        return -1;
    const char *type = json_get_text(info, "type") ?: "";
    search->is_folder = same(type, "folder");
    if (search->is_folder)
        search->hits.prefix = arena_printf(&search->arena, "%s%s", search->path,
                                           ends_with(search->path, "/") ? "" : "/");
    else if (!same(type, "file"))
        return fail(err, "file", "%s is neither a regular file nor a folder", search->path);
    return 0;
}

/* As in ripgrep and git, a pattern without a slash is for a file's name at any depth. */
static int compile_filter(Search *search, Error *err)
{
    const char *glob = call_text(search->call, "glob");
    if (!glob || !*glob || !search->is_folder)
        return 0;
    bool excludes = search->hits.filter_excludes = glob[0] == '!';
    glob += excludes;
    /* To ripgrep "./a" matches nothing, and "/a" is the one at the top. */
    glob += starts_with(glob, "./");
    search->glob = arena_printf(&search->arena, "%s%s", excludes ? "!" : "", glob);
    const char *whole = arena_printf(&search->arena, "%s%s", strchr(glob, '/') ? "" : "**/", glob);
    if (pattern_compile(&search->filter, whole) < 0)
        return fail_errno_as(err, "bad_pattern", "use this glob");
    return 0;
}

static void choose_form(Hits *hits, const ToolCall *call)
{
    const char *mode = call_text(call, "mode") ?: "lines";
    hits->form = same(mode, "lines") ? HITS_LINES : HITS_FILES;
    if (same(mode, "count"))
        hits->form = HITS_COUNTS;
    hits->limit = (size_t)MIN(call_number(call, "limit", 0), MOST_HITS) ?: USUAL_HITS;
    if (hits->form == HITS_LINES)
        hits->context = (size_t)MIN(call_number(call, "context", 0), MOST_CONTEXT);
}

/* Names what was left out, so that a model does not conclude that the text is nowhere. */
static void explain_no_match(Search *search)
{
    Buf *text = &search->hits.text;
    buf_puts(text, "no matches; a file with a NUL byte needs `grep -a` in shell");
    if (search->is_folder && !call_flag(search->call, "no_ignore"))
        buf_puts(text, ", and one that git ignores may need `no_ignore`");
    if (search->glob && strchr(search->glob, '/'))
        buf_puts(text, "; `glob` is relative to `path`");
}

static json_t *grep_reply(Search *search)
{
    Hits *hits = &search->hits;
    if (hits->has_more)
        buf_printf(&hits->text, "[the first %zu; narrow the search%s]", hits->count,
                   hits->count == hits->limit ? ", or raise `limit`" : "");
    else if (hits->count == 0)
        explain_no_match(search);
    return reply_new(&hits->text,
                     json_pack("{sO sb}", "matches", hits->found, "truncated", hits->has_more));
}

static json_t *run_grep(const ToolCall *call, Error *err)
{
    Search search = {.call = call, .hits.found = json_array()};
    search.path = inside_path(call, &search.arena);
    choose_form(&search.hits, call);
    bool done = find_place(&search, err) == 0 && compile_filter(&search, err) == 0 &&
                run_search(&search, err) == 0;
    json_t *reply = done ? grep_reply(&search) : inside_advise(err);
    hits_free(&search.hits);
    pattern_free(&search.filter);
    arena_free(&search.arena);
    return reply;
}

static const Parameter parameters[] = {
    {"pattern", PARAMETER_TEXT, true, "A regular expression that matches within one line."},
    {"path", PARAMETER_TEXT, false, "A file or a folder; by default the working folder."},
    {"glob", PARAMETER_TEXT, false, "Only these files, such as *.py, src/**/*.{c,h} or !*.lock."},
    {"context", PARAMETER_COUNT, false, "How many lines to show before and after each match."},
    {"ignore_case", PARAMETER_FLAG, false, "Match upper and lower case alike."},
    {"literal", PARAMETER_FLAG, false, "The pattern is plain text."},
    {"no_ignore", PARAMETER_FLAG, false, "Also search files that git ignores."},
    {"mode", PARAMETER_TEXT, false,
     "The matching lines (the default), only the files, or a count for each file.",
     "lines|files|count"},
    {"limit", PARAMETER_COUNT, false, "How many results at most; by default 100, up to 2000."},
    {0},
};

const Tool grep_tool = {
    .name = "grep",
    .title = "Search in files",
    .description = "Search text files for a regular expression. Returns path:line:text.",
    .traits = TOOL_READ_ONLY | TOOL_IDEMPOTENT,
    .parameters = parameters,
    .result_schema = "{\"matches\": {\"type\": \"array\", \"items\": {\"type\": \"object\"}},"
                     "\"truncated\": {\"type\": \"boolean\"}}",
    .run_confined = run_grep,
};
