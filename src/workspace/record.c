#include "base/io.h"
#include "policy/file.h"
#include "workspace/store.h"

static const struct {
    const char *key;
    json_type type;
} required[] = {
    {"format", JSON_INTEGER}, {"policy", JSON_OBJECT}, {"environment", JSON_ARRAY},
    {"withheld", JSON_ARRAY}, {"sources", JSON_ARRAY}, {"sections", JSON_OBJECT},
};

/* `err` holds what is wrong with the record. */
static int fail_damaged(const Store *store, Error *err)
{
    error_set_code(err, "damaged");
    error_add_context(err, "the record of workspace %s is damaged", store->name);
    return with_fix(err, "repair %s/" STORE_RECORD ", or save the files beside it and: hutch rm %s",
                    store->path, store->name);
}

static int check_record(const Store *store, const json_t *record, Error *err)
{
    json_int_t format = json_get_integer(record, "format");
    if (format > STORE_FORMAT) {
        fail(err, "format", "workspace %s is stored in format %lld, and this hutch knows only %d",
             store->name, (long long)format, STORE_FORMAT);
        return with_fix(err, "use the newer hutch that made it");
    }
    for (size_t i = 0; i < COUNT(required); i++) {
        const json_t *value = json_object_get(record, required[i].key);
        if (!value || json_typeof(value) != required[i].type) {
            fail(err, "damaged", "\"%s\" is missing or of the wrong type", required[i].key);
            return fail_damaged(store, err);
        }
    }
    return 0;
}

json_t *record_read(const Store *store, Error *err)
{
    AUTO_BUF Buf text = {0};
    AUTO_JSON json_t *record = NULL;
    if (read_file_at(store->folder, STORE_RECORD, &text, STORE_MAX_RECORD) < 0) {
        fail_errno_as(err, "state", "read %s/" STORE_RECORD, store->path);
        if (err->errnum == EMFILE || err->errnum == ENFILE || err->errnum == ENOMEM)
            return NULL;
    } else {
        record = json_parse(buf_text(&text), text.size, STORE_RECORD, "damaged", err);
    }
    if (!record) {
        fail_damaged(store, err);
        return NULL;
    }
    return check_record(store, record, err) < 0 ? NULL : TAKE(record);
}

Policy *record_policy(const Store *store, const json_t *record, Error *err)
{
    CLEANUP(policy_release) Policy *policy = check_memory(policy_new(), err);
    if (!policy)
        return NULL;
    if (policy_add_json(policy, json_object_get(record, "policy"), "/", err) < 0) {
        fail_damaged(store, err);
        return NULL;
    }
    const json_t *files = json_object_get(record, "policy_files");
    for (size_t i = 0; i < json_array_size(files); i++) {
        AUTO_BUF Buf path = {0};
        if (json_add_exact(&path, json_array_get(files, i)) && buf_text(&path)[0] == '/')
            vec_push(&policy->files, arena_copy(&policy->arena, path.data));
    }
    /* Not stored, so that a server still knows its workspaces after the defaults have changed. */
    bool is_served = json_get_flag(record, "served");
    return is_served && policy_add_server_limits(policy, err) < 0 ? NULL : TAKE(policy);
}

Policy *record_read_policy(const Store *store, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    return record ? record_policy(store, record, err) : NULL;
}

int record_write(const Store *store, const json_t *record, Error *err)
{
    AUTO_BUF Buf text = {0};
    json_add(&text, record, true);
    buf_putc(&text, '\n');
    if (text.size > STORE_MAX_RECORD)
        return fail(err, "too_large", "a workspace's record may have at most %d bytes",
                    STORE_MAX_RECORD);
    return store_write_file(store, STORE_RECORD, &text, err);
}

int record_edit(const Store *store, Edit edit, void *context, Error *err)
{
    AUTO_UNLOCK int held = store_lock(store, LOCK_RECORD, err);
    AUTO_JSON json_t *record = held < 0 ? NULL : record_read(store, err);
    if (!record || edit(record, context, err) < 0)
        return -1;
    return record_write(store, record, err);
}

static json_t *find_section(const json_t *record, const char *name, Error *err)
{
    return check_memory(json_ensure_object(json_object_get(record, "sections"), name), err);
}

json_t *section_read(const Store *store, const char *section, Error *err)
{
    AUTO_JSON json_t *record = record_read(store, err);
    return record ? json_incref(find_section(record, section, err)) : NULL;
}

typedef struct {
    const char *name;
    Edit edit;
    void *context;
} SectionEdit;

static int edit_in_section(json_t *record, void *context, Error *err)
{
    const SectionEdit *change = context;
    json_t *section = find_section(record, change->name, err);
    return section ? change->edit(section, change->context, err) : -1;
}

int section_edit(const Store *store, const char *section, Edit edit, void *context, Error *err)
{
    return record_edit(store, edit_in_section, &(SectionEdit){section, edit, context}, err);
}

static int replace_content(json_t *section, void *value, Error *err)
{
    json_object_clear(section);
    return json_object_update(section, value) < 0 ? fail_memory(err) : 0;
}

int section_write(const Store *store, const char *section, json_t *value, Error *err)
{
    return section_edit(store, section, replace_content, value, err);
}

static int begin_reset(json_t *record, void *context UNUSED, Error *err)
{
    json_object_clear(json_object_get(record, "sections"));
    return json_object_set_new(record, "resetting", json_true()) < 0 ? fail_memory(err) : 0;
}

static int end_reset(json_t *record, void *context UNUSED, Error *err UNUSED)
{
    json_object_del(record, "resetting");
    return 0;
}

int store_reset(const Store *store, Error *err)
{
    if (record_edit(store, begin_reset, NULL, err) < 0) {
        /* The files that fill the disk may be the very ones to go. */
        bool full = err->errnum == ENOSPC || err->errnum == EDQUOT;
        if (!full || store_clear(store, err) < 0 || record_edit(store, begin_reset, NULL, err) < 0)
            return -1;
    }
    return store_finish_reset(store, err);
}

int store_finish_reset(const Store *store, Error *err)
{
    Error unreadable; /* whoever needs the record reports that; removing must work without it */
    AUTO_JSON json_t *record = record_read(store, &unreadable);
    if (!json_get_flag(record, "resetting"))
        return 0;
    return store_clear(store, err) < 0 ? -1 : record_edit(store, end_reset, NULL, err);
}
