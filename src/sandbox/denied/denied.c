#include "sandbox/denied/denied.h"

#include "sandbox/denied/evidence.h"
#include "sandbox/widen/present_view.h"

enum {
    MAX_OF_A_KIND = 16
};

static void evidence_free(Evidence *evidence)
{
    vec_free(&evidence->output);
    vec_free(&evidence->complaints);
    vec_free(&evidence->mounts);
    arena_free(&evidence->arena);
}

void denied_add(Evidence *evidence, const char *kind, Refusal refusal)
{
    json_t *denied = evidence->result->denied;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(denied); i++) {
        const json_t *entry = json_array_get(denied, i);
        count += same(json_get_text(entry, "kind") ?: "", kind);
        if (same(json_get_text(entry, "fix") ?: "", refusal.fix))
            return;
    }
    if (count >= MAX_OF_A_KIND || evidence->arena.failed)
        return;
    json_array_append_new(denied,
                          json_pack("{ss so so so*}", "kind", kind, "target",
                                    json_text(refusal.target), "fix", json_text(refusal.fix),
                                    "reason", refusal.reason ? json_text(refusal.reason) : NULL));
}

static bool is_enforced(const Result *result, const char *wall)
{
    const json_t *walls = json_object_get(result->sandbox, "enforced");
    for (size_t i = 0; i < json_array_size(walls); i++)
        if (same(json_string_value(json_array_get(walls, i)) ?: "", wall))
            return true;
    return false;
}

static void read_output(Evidence *evidence, const Buf *output)
{
    const char *text = buf_text(output);
    size_t size = output->size;
    /* The first line is cut, and so may be a path in it. */
    if (size >= OUTLET_TAIL) {
        const char *end = text + size;
        text = memchr(end - OUTLET_TAIL, '\n', OUTLET_TAIL) ?: end;
        size = (size_t)(end - text);
    }
    vec_push(&evidence->output, arena_slice(&evidence->arena, text, size));
    complaints_find(&evidence->arena, text, size, &evidence->complaints);
}

/* As in `make | tail` and `make; echo $?`. With `||`, the author has expected the failure. */
static bool may_hide_failure(const char *words)
{
    for (const char *at = words; (at = strchr(at, '|')); at += strspn(at, "|"))
        if (at[1] != '|')
            return true;
    return strstr(words, "$?");
}

static void report(const Process *process, const Buf *out, const Buf *err, Result *result)
{
    CLEANUP(evidence_free) Evidence evidence = {.process = process, .result = result};
    evidence.has_failed = result->status == STATUS_SIGNALED ||
                          result->status == STATUS_NOT_STARTED ||
                          (result->status == STATUS_EXITED && result->exit_code != 0);
    if (evidence.has_failed || may_hide_failure(process->words)) {
        read_output(&evidence, err);
        read_output(&evidence, out);
    }
    evidence.has_failed |= evidence.complaints.count > 0;
    if (evidence.has_failed)
        present_view_read(process, &evidence.arena, &evidence.mounts);
    if (is_enforced(result, "network"))
        denied_find_hosts(&evidence);
    if (evidence.has_failed && is_enforced(result, "files") && evidence.mounts.count > 0)
        denied_find_files(&evidence);
    if (evidence.has_failed && is_enforced(result, "syscalls"))
        denied_find_limits(&evidence);
}

void denied_report(const Process *process, Result *result)
{
    if (process->shows_warnings)
        report(process, &process->outlets[0].tail, &process->outlets[1].tail, result);
}

void denied_report_stretch(const Process *process, Result *result)
{
    report(process, &result->output[0].kept, &result->output[1].kept, result);
}
