#include "workspace/keyring.h"

#include <pthread.h>

#include "os/holding.h"
#include "workspace/request.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static json_t *received; /* a process keeps one workspace */

static int add_to(json_t **ring, const json_t *keys)
{
    HOLDING(&lock);
    *ring = *ring ?: json_object();
    return json_object_update_new(*ring, json_deep_copy(keys));
}

int keyring_add(Sandbox *workspace, const json_t *keys, Error *err)
{
    Handle *handle = handle_of(workspace, err);
    if (!handle || json_object_size(keys) == 0)
        return handle ? 0 : -1;
    if (add_to(&handle->keys, keys) < 0)
        return fail_memory(err);
    AUTO_JSON json_t *done =
        workspace_ask(workspace, &(Question){REQUEST_KEYRING, keys, .if_running = true}, err);
    return done || same(err->code, "stopped") ? 0 : -1;
}

json_t *keyring_for_keeper(const Handle *handle, const json_t *record)
{
    json_t *keys = json_object();
    const char *name;
    json_t *section;
    json_object_foreach (json_object_get(record, "sections"), name, section) {
        const json_t *withheld = json_object_get(section, "withheld");
        for (size_t index = 0; index < json_array_size(withheld); index++) {
            const char *variable = json_text_at(withheld, index) ?: "";
            json_object_set_new(keys, variable, json_string(getenv(variable)));
        }
    }
    HOLDING(&lock);
    json_object_update_new(keys, json_deep_copy(handle->keys));
    return keys;
}

void keyring_receive(const json_t *keys)
{
    add_to(&received, keys);
}

json_t *keyring_find(const char *name)
{
    HOLDING(&lock);
    return json_copy(json_object_get(received, name));
}
