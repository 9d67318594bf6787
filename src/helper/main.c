/* hutch-init VERSION STAGE. Only the library starts it. */
#include <stdio.h>
#include <sys/stat.h>

#include "helper/stages.h"

static const struct {
    const char *name;
    Stage *run;
} stages[] = {
#ifdef __APPLE__
    {"seatbelt", stage_seatbelt},
    {"none", stage_none},
#else
    {"native", stage_native}, {"bwrap", stage_bwrap},     {"landlock", stage_landlock},
    {"none", stage_none},     {"repair", stage_repair},   {"probe", stage_probe},
    {"grant", stage_grant},   {"network", stage_network},
#endif
};

int main(int argc, char **argv)
{
    struct stat lifeline;
    if (argc != 3 || fstat(LIFELINE_FD, &lifeline) < 0 || !S_ISSOCK(lifeline.st_mode)) {
        fputs("hutch-init is a part of hutch, and is not run by hand\n", stderr);
        return 125;
    }
    for (size_t i = 0; i < COUNT(stages) && same(argv[1], WIRE_VERSION); i++)
        if (same(argv[2], stages[i].name))
            stage_run(stages[i].run);
    Error err;
    fail(&err, "installation", "hutch-init is from another release than the library");
    with_fix(&err, "install both from one build");
    failure_send(LIFELINE_FD, &err);
    return 125;
}
