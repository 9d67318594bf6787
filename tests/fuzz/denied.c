/* A failed command's last output, and the questions that it has sent to the loopback. */
#include "fuzz.h"

#include "sandbox/denied/denied.h"
#include "sandbox/denied/evidence.h"

static const Mount view[] = {
    {MOUNT_HIDE, MOUNT_IS_FOLDER, "/hidden", .origin = FROM_USER, .reason = "--hide /hidden"},
    {MOUNT_LINK, 0, "/loop", "/loop"},
    {MOUNT_LINK, 0, "/out", "../data"},
    {MOUNT_TMPFS, MOUNT_IS_FOLDER, "/tmp", .size = MIB, .mode = 01777},
    {MOUNT_READ, MOUNT_IS_FOLDER, "/work", "/nonexistent/work"},
};

static void check_complaints(const Buf *input)
{
    AUTO_ARENA Arena arena = {0};
    AUTO_VEC Complaints complaints = {0};
    complaints_find(&arena, input->data, input->size, &complaints);
    INSIST(complaints.count <= MAX_COMPLAINTS);
    vec_each (complaint, &complaints) {
        INSIST(complaint->after <= complaint->line + strlen(complaint->line));
        for (size_t i = 0; i < complaint->path_count; i++)
            INSIST(*complaint->paths[i] && !strpbrk(complaint->paths[i], "\033\r\n"));
    }
}

TARGET(denied)
{
    check_complaints(input);

    AUTO_BUF Buf packed = {0};
    mounts_pack(&packed, &(Mounts){(Mount *)view, COUNT(view)});
    Process process = {.link = {.relay = -1, .profile = {.view = packed.data, packed.size}},
                       .cwd = "/work",
                       .words = buf_text(input),
                       .terminal = TERMINAL_NONE,
                       .outlets[1].tail = *input,
                       .shows_warnings = true};
    Attempt *attempt = process.outcome.attempts;
    attempt->at_us = 1;
    memcpy(attempt->name, buf_text(input), MIN(input->size, sizeof attempt->name));

    AUTO_RESULT Result *result = result_new();
    result->exit_code = 1;
    result->sandbox = json_pack("{s[sss]}", "enforced", "files", "network", "syscalls");
    denied_report(&process, result);
    check_sendable(result->denied);
    for (size_t i = 0; i < json_array_size(result->denied); i++) {
        const char *fix = json_get_text(json_array_get(result->denied, i), "fix");
        INSIST(fix && !same(fix, "--read /") && !same(fix, "--write /"));
    }
}
