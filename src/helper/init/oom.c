#include "helper/init/oom.h"

#include <fcntl.h>

#include "base/util.h"

static int score_file = -1;
static char own_score[16];

void oom_prepare(int proc)
{
    const char *path = proc < 0 ? "/proc/self/oom_score_adj" : "self/oom_score_adj";
    close_fd(&score_file);
    memset(own_score, 0, sizeof own_score);
    score_file = openat(proc, path, O_RDWR | O_CLOEXEC);
    if (score_file >= 0 && read(score_file, own_score, sizeof own_score - 1) <= 0)
        close_fd(&score_file);
}

static void set_score(const char *score)
{
    int saved = errno;
    if (score_file >= 0)
        best_effort(write(score_file, score, strlen(score)));
    errno = saved;
}

void oom_raise_score(void)
{
    set_score("1000");
}

void oom_restore_score(void)
{
    set_score(own_score);
}
