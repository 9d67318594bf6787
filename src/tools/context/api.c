#include "hutch/agent.h"

#include "base/export.h"
#include "tools/context/instructions.h"
#include "tools/context/offload.h"
#include "tools/context/skills.h"

char *hutch_skill_list(hutch_sandbox *sandbox, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_json(skills_list(&context, &err), &err, error);
}

char *hutch_skill_read(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_json(skills_read(&context, name, &err), &err, error);
}

char *hutch_skill_add(hutch_sandbox *sandbox, const char *folder, unsigned flags,
                      hutch_error **error)
{
    Error err;
    Context context;
    if (check_flags(flags, HUTCH_REPLACE, &err) < 0 ||
        context_check_source_for(sandbox, folder, &err) < 0 ||
        context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_json(skills_add(&context, folder, flags & HUTCH_REPLACE, &err), &err, error);
}

int hutch_skill_remove(hutch_sandbox *sandbox, const char *name, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return error_export(&err, error);
    return export_status(skills_remove(&context, name, &err), &err, error);
}

char *hutch_offload_context(hutch_sandbox *sandbox, const char *session, const void *lines,
                            size_t size, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_pointer(offload_context(&context, session, lines, size, &err), &err, error);
}

char *hutch_offload_result(hutch_sandbox *sandbox, const char *session, const char *call,
                           const void *data, size_t size, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_pointer(offload_result(&context, session, call, data, size, &err), &err, error);
}

char *hutch_offload_media(hutch_sandbox *sandbox, const char *mime_type, const void *data,
                          size_t size, hutch_error **error)
{
    Error err;
    Context context;
    if (context_of_client(sandbox, &context, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_pointer(offload_media(&context, mime_type, data, size, &err), &err, error);
}

char *hutch_instructions(hutch_sandbox *sandbox, const char *text, hutch_error **error)
{
    Error err;
    AUTO_BUF Buf out = {0};
    if (instructions_add(&out, sandbox, text, &err) < 0)
        return export_pointer(NULL, &err, error);
    return export_text(&out, &err, error);
}

const char *hutch_instructions_template(void)
{
    return instructions_template;
}
