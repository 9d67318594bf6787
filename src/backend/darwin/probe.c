#include "backend/probe.h"

/* Seatbelt is the one thing that is needed, and the trial launch tries that. */
int backend_probe(json_t *checks UNUSED, Error *err UNUSED)
{
    return 0;
}
