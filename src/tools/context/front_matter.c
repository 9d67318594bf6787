#include "tools/context/front_matter.h"

#include <yaml.h>

#include "base/text.h"

#define CODE "skill"
#define DESCRIPTION_KEY "description:"
#define SPACE " \t\n"
#define NO_BREAK_SPACE "\xc2\xa0"

enum {
    MAX_DEPTH = 32 /* libyaml's time grows with the square of this */
};

/* Cutting the file up */

static const char *next_line(const char *line)
{
    const char *end = line + strcspn(line, "\n");
    return *end ? end + 1 : end;
}

static bool is_fence(const char *line)
{
    if (!starts_with(line, "---"))
        return false;
    char after = line[3 + strspn(line + 3, " \t")];
    return after == '\n' || after == '\0';
}

static int decode(Buf *text, const char *data, size_t size, Error *err)
{
    AUTO_BUF Buf raw = {0};
    if (!text_add_decoded(&raw, data, size) || strlen(buf_text(&raw)) != raw.size)
        return fail(err, CODE, "the text is neither UTF-8 nor UTF-16; save it as UTF-8");
    for (const char *at = buf_text(&raw); *at; at++)
        if (at[0] != '\r' || at[1] != '\n')
            buf_putc(text, (char)(*at == '\r' ? '\n' : *at));
    return raw.failed || text->failed ? fail_memory(err) : 0;
}

/* Empty lines stand for what precedes the YAML, so that its line numbers are the file's. */
static const char *split(const char *text, Buf *yaml, Error *err)
{
    const char *opening = text + strspn(text, SPACE);
    if (!is_fence(opening)) {
        fail(err, CODE, "it does not start with front matter");
        with_fix(err, "start it with the lines ---, name: NAME, description: TEXT and ---");
        return NULL;
    }
    const char *start = next_line(opening);
    const char *closing = start;
    while (*closing && !is_fence(closing))
        closing = next_line(closing);
    if (!*closing) {
        fail(err, CODE, "its front matter has no closing line of ---");
        return NULL;
    }
    if (closing - text > SKILL_MAX_FRONT_MATTER) {
        fail(err, CODE, "its front matter is larger than the limit of %d bytes",
             SKILL_MAX_FRONT_MATTER);
        return NULL;
    }
    for (const char *line = text; line < start; line = next_line(line))
        buf_putc(yaml, '\n');
    /* Text pasted from a web page has no-break spaces, which YAML would take for letters. */
    for (const char *at = start; at < closing; at++) {
        bool is_no_break = starts_with(at, NO_BREAK_SPACE);
        buf_putc(yaml, (char)(is_no_break ? ' ' : *at));
        at += is_no_break;
    }
    return next_line(closing);
}

/* YAML. Events are read one by one, so no alias is ever expanded. */

typedef struct {
    json_t *fields; /* the outermost mapping: a string for each scalar, else false */
    json_t *key;    /* that awaits its value */
    int depth;
} Reader;

static json_t *scalar_text(const yaml_event_t *event)
{
    if (event->type != YAML_SCALAR_EVENT)
        return json_false();
    const char *text = (const char *)event->data.scalar.value;
    if (event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (same(text, "~") || same(text, "null")))
        text = "";
    size_t length = text[0] ? event->data.scalar.length - strspn(text, SPACE) : 0;
    text += strspn(text, SPACE);
    while (length > 0 && strchr(SPACE, text[length - 1]))
        length--;
    return json_text_sized(text, length);
}

static int take_node(Reader *reader, const yaml_event_t *event, Error *err)
{
    if (!reader->key) {
        reader->key = scalar_text(event);
        const char *name = json_string_value(reader->key);
        if (name && json_object_get(reader->fields, name))
            return fail(err, CODE, "line %zu: \"%.60s\" is given twice", event->start_mark.line + 1,
                        name);
        return 0;
    }
    AUTO_JSON json_t *key = TAKE(reader->key);
    json_object_set_new(reader->fields, json_string_value(key), scalar_text(event));
    return 0;
}

static int take_event(Reader *reader, const yaml_event_t *event, Error *err)
{
    yaml_event_type_t type = event->type;
    bool opens = type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
    bool is_node = opens || type == YAML_SCALAR_EVENT || type == YAML_ALIAS_EVENT;
    size_t line = event->start_mark.line + 1;
    if (is_node && reader->depth == 0 && type != YAML_MAPPING_START_EVENT)
        return fail(err, CODE, "line %zu: front matter has lines like key: value", line);
    if (is_node && reader->depth == 1 && take_node(reader, event, err) < 0)
        return -1;
    reader->depth += opens - (type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT);
    return reader->depth > MAX_DEPTH ? fail(err, CODE, "line %zu: it is nested too deeply", line)
                                     : 0;
}

static int read_events(yaml_parser_t *parser, Reader *reader, Error *err)
{
    for (bool more = true; more;) {
        yaml_event_t event;
        if (!yaml_parser_parse(parser, &event)) {
            if (parser->error == YAML_READER_ERROR)
                return fail(err, CODE, "%s; save it as plain text in UTF-8", parser->problem);
            fail(err, CODE, "line %zu: %s", parser->problem_mark.line + 1,
                 parser->problem ?: "out of memory");
            return with_fix(err, "indent with spaces, and put a value in quotes if it has a colon");
        }
        more = event.type != YAML_STREAM_END_EVENT;
        int outcome = take_event(reader, &event, err);
        yaml_event_delete(&event);
        if (outcome < 0)
            return -1;
    }
    return 0;
}

static json_t *parse_yaml(const Buf *yaml, Error *err)
{
    yaml_parser_t parser;
    if (yaml->failed || !yaml_parser_initialize(&parser)) {
        fail_memory(err);
        return NULL;
    }
    yaml_parser_set_input_string(&parser, (const unsigned char *)buf_text(yaml), yaml->size);
    Reader reader = {.fields = json_object()};
    int outcome = read_events(&parser, &reader, err);
    yaml_parser_delete(&parser);
    json_decref(reader.key);
    AUTO_JSON json_t *fields = reader.fields;
    return outcome < 0 ? NULL : TAKE(fields);
}

/*
 * "description: Use when: ..." is no YAML, but other agents accept it and so it is common.
 * It means what the same words would in a folded block.
 */
static json_t *parse_with_loose_description(const Buf *yaml)
{
    const char *key = strstr(buf_text(yaml), "\n" DESCRIPTION_KEY " ");
    if (!key)
        return NULL;
    const char *value = key + 1 + strlen(DESCRIPTION_KEY);
    value += strspn(value, " ");
    if (strchr("\"'|>\n", *value))
        return NULL;
    AUTO_BUF Buf mended = {0};
    buf_printf(&mended, "%.*s>-\n %s", (int)(value - yaml->data), yaml->data, value);
    Error ignored;
    return parse_yaml(&mended, &ignored);
}

static int check_fields(const json_t *fields, Error *err)
{
    const json_t *name = json_object_get(fields, "name");
    const json_t *description = json_object_get(fields, "description");
    if (json_is_false(name) || json_is_false(description))
        return fail(err, CODE, "the %s must be text; put it in quotes",
                    json_is_false(name) ? "name" : "description");
    if (json_string_length(description) == 0) {
        fail(err, CODE, "its front matter has no description");
        return with_fix(err, "add a line description: WHAT IT DOES, AND WHEN TO USE IT");
    }
    if (json_string_length(name) != strlen(json_string_value(name) ?: ""))
        return fail(err, CODE, "a text with a NUL cannot be the name of a skill");
    return json_string_length(name) > 0 ? skill_check_name(json_string_value(name), err) : 0;
}

static json_t *parse(const char *data, size_t size, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_BUF Buf yaml = {0};
    if (decode(&text, data, size, err) < 0)
        return NULL;
    const char *body = split(buf_text(&text), &yaml, err);
    if (!body)
        return NULL;
    AUTO_JSON json_t *fields = parse_yaml(&yaml, err) ?: parse_with_loose_description(&yaml);
    if (!fields || check_fields(fields, err) < 0)
        return NULL;
    json_t *name = json_object_get(fields, "name");
    json_t *skill = json_pack("{sO? sO so}", "name", json_string_length(name) ? name : NULL,
                              "description", json_object_get(fields, "description"), "body",
                              json_text(body + strspn(body, "\n")));
    return check_memory(skill, err);
}

json_t *skill_file_parse(const char *data, size_t size, const char *path, Error *err)
{
    json_t *skill = parse(data, size, err);
    if (!skill)
        with_context(err, "%s", path);
    return skill;
}
