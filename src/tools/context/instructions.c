#include "tools/context/instructions.h"

#include "tools/context/skills.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define PLACEHOLDERS                                                                               \
    "workdir home skills_dir sessions_dir data_dir layout limits network offloaded skills"

enum {
    MAX_INSTRUCTIONS = 4 * MIB,
};

/* Some clients keep only the first 2,000 characters, so the list that can grow comes last. */
const char instructions_template[] =
    "You have a sandboxed computer. Its tools all see the same files. Each shell call is a new "
    "shell that starts in {{workdir}}; files stay between calls, variables do not.\n"
    "\n"
    "Files:\n"
    "{{layout}}\n"
    "\n"
    "Network: {{network}}\n"
    "\n"
    "Limits: {{limits}}\n"
    "\n"
    "You cannot change these rules from inside. If one is in your way, tell the user.\n"
    "\n"
    "{{offloaded}}\n"
    "\n"
    "{{skills}}\n";

/* The length of the {{name}} that starts here, or 0. */
static size_t match_placeholder(const char *at, Buf *name)
{
    if (!starts_with(at, "{{"))
        return 0;
    const char *start = at + 2 + strspn(at + 2, " ");
    size_t length = strspn(start, NAME_CHARACTERS);
    const char *end = start + length + strspn(start + length, " ");
    if (length == 0 || !starts_with(end, "}}"))
        return 0;
    buf_add(name, start, length);
    return (size_t)(end + 2 - at);
}

static int check_placeholder(const char *name, Error *err)
{
    AUTO_ARENA Arena arena = {0};
    if (strstr(" " PLACEHOLDERS " ", arena_printf(&arena, " %s ", name)))
        return 0;
    fail(err, "template", "the template has the unknown placeholder {{%.60s}}", name);
    return with_fix(err, "use one of: " PLACEHOLDERS);
}

/* What is filled in is not read again, so a skill's description cannot bring in a placeholder. */
static int fill(Buf *out, const char *template, const json_t *values, Error *err)
{
    while (*template && out->size <= MAX_INSTRUCTIONS) {
        AUTO_BUF Buf name = {0};
        size_t length = match_placeholder(template, &name);
        if (length == 0) {
            buf_putc(out, *template ++);
            continue;
        }
        if (check_placeholder(buf_text(&name), err) < 0)
            return -1;
        buf_puts(out, json_get_text(values, buf_text(&name)) ?: "");
        template += length;
    }
    if (*template)
        return fail(err, "template", "the instructions grow past %d bytes", MAX_INSTRUCTIONS);
    return out->failed ? fail_memory(err) : 0;
}

int instructions_check(const char *template, Error *err)
{
    if (strlen(template) > TEMPLATE_MAX_SIZE)
        return fail(err, "template", "the template is larger than the limit of %d bytes",
                    TEMPLATE_MAX_SIZE);
    AUTO_BUF Buf unused = {0};
    return fill(&unused, template, NULL, err);
}

static json_t *describe_skills(const Context *context, Error *err)
{
    AUTO_JSON json_t *skills = skills_list(context, err);
    /* A command that spoils the folder must not keep every later client out. */
    if (!skills && !same(err->code, "file"))
        return NULL;
    AUTO_BUF Buf text = {0};
    for (size_t index = 0; index < json_array_size(skills); index++) {
        const json_t *skill = json_array_get(skills, index);
        if (!json_get_text(skill, "description"))
            continue;
        if (text.size == 0)
            buf_printf(&text,
                       "Skills. When one fits the task, first read %s/skills/NAME/SKILL.md; paths "
                       "in it start at its folder.",
                       context->root);
        buf_printf(&text, "\n- %s: ", json_get_text(skill, "name"));
        skill_add_summary(&text, json_get_text(skill, "description"));
    }
    return json_text(buf_text(&text));
}

int instructions_add(Buf *out, Sandbox *workspace, const char *template, Error *err)
{
    template = template ?: instructions_template;
    if (instructions_check(template, err) < 0)
        return -1;
    AUTO_JSON json_t *facts = workspace_ask(workspace, &(Question){REQUEST_CONTEXT_FACTS}, err);
    if (!facts)
        return -1;
    Context context;
    if (context_of_facts(workspace, facts, &context, err) == 0 &&
        json_object_set_new(facts, "skills", describe_skills(&context, err)) < 0)
        return -1;
    if (fill(out, template, facts, err) < 0)
        return -1;
    while (ends_with(buf_text(out), "\n\n"))
        buf_resize(out, out->size - 1);
    return 0;
}
