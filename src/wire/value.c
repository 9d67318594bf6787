#include "wire/value.h"

enum {
    MAX_DEPTH = 2048 + 8, /* jansson's, and what a message puts around a value */
    /* As json_cost counts, or a little less. */
    OBJECT_COST = 224,
    ARRAY_COST = 176,
    SCALAR_COST = 40,
};

// NOLINTBEGIN(misc-no-recursion): no deeper than MAX_DEPTH
void pack_value(Buf *out, const json_t *value)
{
    out->failed |= !value;
    pack_number(out, value ? json_typeof(value) : JSON_NULL);
    if (json_is_string(value))
        pack_bytes(out, json_string_value(value), json_string_length(value));
    else if (json_is_integer(value))
        pack_number(out, (uint64_t)json_integer_value(value));
    else if (json_is_real(value))
        pack_bytes(out, &(double){json_real_value(value)}, sizeof(double));
    else if (json_is_array(value) || json_is_object(value))
        pack_number(out, json_array_size(value) + json_object_size(value));

    for (size_t index = 0; index < json_array_size(value); index++)
        pack_value(out, json_array_get(value, index));
    json_t *object = (json_t *)value;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at)) {
        pack_text(out, json_object_iter_key(at));
        pack_value(out, json_object_iter_value(at));
    }
}

static json_t *unpack_node(Unpacker *in, int depth, uint64_t *cost);

static json_t *unpack_children(Unpacker *in, json_t *parent, int depth, uint64_t *cost)
{
    for (uint64_t left = unpack_number(in); left > 0 && !in->failed; left--) {
        const char *key = json_is_object(parent) ? unpack_text(in) : NULL;
        json_t *child = unpack_node(in, depth + 1, cost);
        if (json_is_object(parent) ? json_object_set_new_nocheck(parent, key, child)
                                   : json_array_append_new(parent, child))
            in->failed = true;
    }
    return parent;
}

static json_t *unpack_node(Unpacker *in, int depth, uint64_t *cost)
{
    uint64_t type = unpack_number(in);
    *cost += type == JSON_OBJECT ? OBJECT_COST : type == JSON_ARRAY ? ARRAY_COST : SCALAR_COST;
    if (in->failed || depth > MAX_DEPTH || *cost > JSON_MAX_COST + MIB)
        return NULL;
    size_t size;
    double real;
    switch (type) {
    case JSON_OBJECT:
        return unpack_children(in, json_object(), depth, cost);
    case JSON_ARRAY:
        return unpack_children(in, json_array(), depth, cost);
    case JSON_STRING: {
        const char *bytes = unpack_span(in, &size);
        return json_stringn_nocheck(bytes, size);
    }
    case JSON_INTEGER:
        return json_integer((json_int_t)unpack_number(in));
    case JSON_REAL:
        unpack_bytes(in, &real, sizeof real);
        return json_real(real);
    default:
        return type == JSON_NULL ? json_null() : json_boolean(type == JSON_TRUE);
    }
}
// NOLINTEND(misc-no-recursion)

json_t *unpack_value(Unpacker *in)
{
    AUTO_JSON json_t *value = unpack_node(in, 0, &(uint64_t){0});
    return in->failed ? NULL : TAKE(value);
}
