/* The policy file's JSON Schema, made from the table of options. file.c reads what it describes. */
#include "policy/options.h"

static json_t *reference(const char *name)
{
    return json_pack("{ss+}", "$ref", "#/$defs/", name);
}

/* An object that has no keys but these. */
static json_t *record(json_t *properties, json_t *required)
{
    return json_pack("{ss so so sb}", "type", "object", "properties", properties, "required",
                     required, "additionalProperties", false);
}

static json_t *either(json_t *one, json_t *other)
{
    return json_pack("{s[oo]}", "anyOf", one, other);
}

static json_t *quantity(const char *number_type, const char *pattern)
{
    return either(json_pack("{ss si}", "type", number_type, "exclusiveMinimum", 0),
                  json_pack("{ss ss}", "type", "string", "pattern", pattern));
}

static json_t *definitions(void)
{
    json_t *bytes =
        record(json_pack("{s{ss}}", "base64", "type", "string"), json_pack("[s]", "base64"));
    return json_pack(
        "{so so so}", "text", either(json_pack("{ss}", "type", "string"), bytes), "size",
        quantity("number", "^([0-9]+\\.?[0-9]*|\\.[0-9]+) ?([KMGTkmgt]([Ii]?[Bb])?|[Bb])?$"),
        "time", quantity("number", "^([0-9]+\\.?[0-9]*|\\.[0-9]+) ?(us|ms|s|m|min|h|d)?$"));
}

static json_t *choice_schema(const char *choices)
{
    json_t *words = json_array();
    for (const char *word = choices; *word; word += *word == '|') {
        size_t length = strcspn(word, "|");
        json_array_append_new(words, json_stringn(word, length));
        word += length;
    }
    return json_pack("{so}", "enum", words);
}

static json_t *path_schema(OptionId id)
{
    json_t *fields =
        json_pack("{so s{ss}}", "path", reference("text"), "optional", "type", "boolean");
    if (id == OPT_OVERLAY)
        json_object_set_new(fields, "upper", reference("text"));
    if (id == OPT_TMPFS) {
        json_object_set_new(fields, "size", reference("size"));
        json_object_set_new(fields, "mode",
                            json_pack("{ss ss}", "type", "string", "pattern", "^[01]?[0-7]{3}$"));
    }
    return either(reference("text"), record(fields, json_pack("[s]", "path")));
}

static json_t *pair_schema(void)
{
    json_t *list = json_pack("{ss so si si}", "type", "array", "items", reference("text"),
                             "minItems", 2, "maxItems", 2);
    json_t *fields = json_pack("{so so s{ss}}", "source", reference("text"), "target",
                               reference("text"), "optional", "type", "boolean");
    return either(list, record(fields, json_pack("[ss]", "source", "target")));
}

static json_t *secret_schema(void)
{
    json_t *fields = json_pack(
        "{s{ss} s{ss} so so so so so s{ss}}", "name", "type", "string", "host", "type", "string",
        "variable", reference("text"), "file", reference("text"), "command", reference("text"),
        "expires", reference("time"), "field", reference("text"), "optional", "type", "boolean");
    return either(reference("text"), record(fields, json_pack("[ss]", "name", "host")));
}

static json_t *texts_schema(void)
{
    return json_pack("{ss s{ss}}", "type", "array", "items", "type", "string");
}

static json_t *file_schema(void)
{
    json_t *fields = json_pack("{s{ss} so s{ss}}", "path", "type", "string", "lines",
                               texts_schema(), "if_secret", "type", "string");
    return either(reference("text"), record(fields, json_pack("[ss]", "path", "lines")));
}

static json_t *value_schema(OptionId id)
{
    if (id == OPT_ADD_FILE)
        return file_schema();
    if (id == OPT_SECRET)
        return secret_schema();
    switch (options[id].type) {
    case VALUE_FLAG:
        return json_pack("{ss}", "type", "boolean");
    case VALUE_CHOICE:
        return choice_schema(options[id].placeholder);
    case VALUE_PATH:
        return path_schema(id);
    case VALUE_PATH_PAIR:
        return pair_schema();
    case VALUE_SIZE:
        return reference("size");
    case VALUE_TIME:
        return reference("time");
    case VALUE_COUNT:
        return quantity("integer", "^[0-9]+$");
    case VALUE_PORTS:
        return quantity("integer", "^([0-9]+:)?[0-9]+$");
    case VALUE_TEXT:
    case VALUE_VARIABLE:
        break;
    }
    return reference("text");
}

static json_t *option_schema(OptionId id)
{
    json_t *schema = value_schema(id);
    if (options[id].traits & OPTION_LIST)
        schema = json_pack("{ss so}", "type", "array", "items", schema);
    if (id == OPT_ENV)
        schema = either(schema, json_pack("{ss so}", "type", "object", "additionalProperties",
                                          reference("text")));
    return json_pack("{ss s[o{ss}]}", "description", options[id].help, "anyOf", schema, "type",
                     "null");
}

json_t *options_schema(void)
{
    AUTO_JSON json_t *properties = json_pack(
        "{s{ss} s{s[ss]} s{ss s[o{s[ss]}]}}", "$schema", "type", "string", "description", "type",
        "string", "null", "extends", "description", "the profiles that this adds to", "anyOf",
        texts_schema(), "type", "string", "null");
    for (int id = 0; id < OPT_COUNT; id++)
        if (json_object_set_new(properties, options[id].name, option_schema(id)) < 0)
            return NULL;
    return json_pack("{ss ss ss sO sb so}", "$schema",
                     "https://json-schema.org/draft/2020-12/schema", "title", "hutch policy",
                     "type", "object", "properties", properties, "additionalProperties", false,
                     "$defs", definitions());
}
