#include <sys/proc.h>
#include <sys/sysctl.h>

#include "base/pack.h"
#include "helper/builtin/files.h"
#include "os/darwin/process.h"
#include "os/tree.h"
#include "wire/stream.h"

enum {
    MAX_ARGUMENTS_SIZE = MIB
};

/* The report is a count, the program's path, padding, the arguments and then the environment. */
static void read_arguments(pid_t pid, Buf *report, Strings *words)
{
    int question[] = {CTL_KERN, KERN_PROCARGS2, pid};
    size_t size = MAX_ARGUMENTS_SIZE;
    int count = 0;
    char *room = buf_room(report, size);
    if (!room || sysctl(question, COUNT(question), room, &size, NULL, 0) < 0 || size < sizeof count)
        return;
    buf_resize(report, size);
    memcpy(&count, room, sizeof count);
    size_t at = sizeof count + strlen(room + sizeof count);
    while (at < size && room[at] == '\0')
        at++;
    for (; at < size && count-- > 0; at += strlen(room + at) + 1)
        vec_push(words, room + at);
}

static void pack_process(pid_t pid, uint64_t mark UNUSED, void *out)
{
    struct proc_bsdinfo info;
    Sample sample;
    if (!process_describe(pid, &info) || !process_sample(pid, &sample))
        return;
    AUTO_BUF Buf report = {0};
    AUTO_VEC Strings words = {0};
    read_arguments(pid, &report, &words);
    info.pbi_comm[sizeof info.pbi_comm - 1] = '\0';
    if (words.count == 0)
        vec_push(&words, info.pbi_comm);

    pack_number(out, (uint64_t)pid);
    pack_number(out, (uint64_t)sample.parent);
    pack_number(out, info.pbi_status == SZOMB ? 'Z' : info.pbi_status == SSTOP ? 'T' : 'S');
    pack_number(out, sample.cpu_us / 1000);
    pack_number(out, sample.resident);
    pack_texts(out, &words);
}

/* This is a fork of the init, and so knows the processes that the init does. */
int builtin_process_list(const char *const *argv UNUSED)
{
    AUTO_BUF Buf out = {0};
    tree_each(pack_process, &out);
    if (out.failed)
        return ENOMEM;
    return stream_write(STREAM_FD, buf_text(&out), out.size) < 0 ? errno : 0;
}
