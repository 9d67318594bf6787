/* Writing a Policy as the JSON that file.c reads. */
#include "policy/file.h"
#include "policy/network/secret.h"
#include "policy/quantity.h"

static json_t *tmpfs_to_json(const Value *value)
{
    json_t *entry = json_pack("{so}", "path", json_exact(value->text));
    if (entry && value->number)
        json_object_set_new(entry, "size", json_integer((json_int_t)value->number));
    if (entry && value->mode >= 0)
        json_object_set_new(entry, "mode", json_sprintf("%04o", (unsigned)value->mode));
    return entry;
}

static json_t *secret_to_json(const Value *value)
{
    size_t length = strcspn(value->text, "@");
    json_t *entry =
        json_pack("{ss% ss so}", "name", value->text, length, "host", value->text + length + 1,
                  source_keys[value->mode], json_exact(value->second));
    if (entry && value->field)
        json_object_set_new(entry, "field", json_exact(value->field));
    if (entry && value->number)
        json_object_set_new(entry, "expires", json_string(time_text(value->number).text));
    return entry;
}

static json_t *optional_to_json(OptionId id, const Value *value)
{
    bool pair = options[id].type == VALUE_PATH_PAIR;
    return json_pack("{so so* sb}", pair ? "source" : "path", json_exact(value->text),
                     pair ? "target" : "upper", value->second ? json_exact(value->second) : NULL,
                     "optional", true);
}

static json_t *value_to_json(OptionId id, const Value *value)
{
    ValueType type = options[id].type;
    if (type == VALUE_FLAG)
        return json_boolean(value->number);
    if (type == VALUE_SIZE || type == VALUE_COUNT)
        return json_integer((json_int_t)value->number);
    if (type == VALUE_TIME)
        return json_string(time_text(value->number).text);
    if (value->is_optional && id != OPT_SECRET)
        return optional_to_json(id, value);
    if (type == VALUE_PATH_PAIR)
        return json_pack("[oo]", json_exact(value->text), json_exact(value->second));
    if (id == OPT_SECRET && value->second)
        return secret_to_json(value);
    if (value->second)
        return json_pack("{so so}", "path", json_exact(value->text), "upper",
                         json_exact(value->second));
    if (id == OPT_TMPFS && (value->number || value->mode >= 0))
        return tmpfs_to_json(value);
    return json_exact(value->text);
}

static json_t *option_to_json(const Policy *policy, OptionId id)
{
    if (!(options[id].traits & OPTION_LIST))
        return value_to_json(id, &policy->values[id].items[0]);
    AUTO_JSON json_t *list = json_array();
    policy_each (value, policy, id)
        if (json_array_append_new(list, value_to_json(id, value)) < 0)
            return NULL;
    return TAKE(list);
}

json_t *policy_to_json(const Policy *policy)
{
    AUTO_JSON json_t *object = json_object();
    for (int id = 0; id < OPT_COUNT; id++)
        if (policy_has(policy, id) &&
            json_object_set_new(object, options[id].name, option_to_json(policy, id)) < 0)
            return NULL;
    return TAKE(object);
}
