#include "mcp/revision.h"

#include "mcp/rpc.h"

static const Revision revisions[] = {
    {"2026-07-28", REVISION_AUDIO | REVISION_LINKS | REVISION_STATELESS},
    {"2025-11-25", REVISION_AUDIO | REVISION_LINKS},
    {"2025-06-18", REVISION_AUDIO | REVISION_LINKS},
    {"2025-03-26", REVISION_AUDIO | REVISION_BATCHES},
    {"2024-11-05", 0},
};

static bool is_stateless(const Revision *revision)
{
    return revision->traits & REVISION_STATELESS;
}

const Revision *revision_find(const json_t *name, bool stateless)
{
    for (const Revision *each = revisions; each < revisions + COUNT(revisions); each++)
        if (is_stateless(each) == stateless && rpc_text_is(name, each->name))
            return each;
    return NULL;
}

const Revision *revision_newest(bool stateless)
{
    const Revision *found = revisions;
    while (is_stateless(found) != stateless)
        found++;
    return found;
}

json_t *revision_names(bool stateless)
{
    json_t *names = json_array();
    for (const Revision *each = revisions; each < revisions + COUNT(revisions); each++)
        if (is_stateless(each) == stateless)
            json_array_append_new(names, json_string(each->name));
    return names;
}

/* NULL if the block can stay. */
static json_t *describe_unknown(const Revision *revision, const json_t *block)
{
    const json_t *type = json_object_get(block, "type");
    if (rpc_text_is(type, "audio") && !(revision->traits & REVISION_AUDIO))
        return json_string("[audio, which this client cannot receive]");
    if (rpc_text_is(type, "resource_link") && !(revision->traits & REVISION_LINKS))
        return json_sprintf("[resource: %s]", json_get_text(block, "uri") ?: "");
    return NULL;
}

void revision_adapt_content(const Revision *revision, json_t *content)
{
    for (size_t index = 0; index < json_array_size(content); index++) {
        json_t *text = describe_unknown(revision, json_array_get(content, index));
        if (text)
            json_array_set_new(content, index, json_pack("{ss so}", "type", "text", "text", text));
    }
}
