/*
 * --ask: a connection to an unlisted host waits while its owner is asked. The question is an event
 * of the log, and the answer is a new rule, so it can come only the way that rules come.
 */
#pragma once

#include "net/relay/connection.h"

/* Whether a connection there would be asked about. Its name is not looked up until it is allowed.
 */
bool ask_covers(const Hub *hub, const Endpoint *target);
/*
 * Has the Connection wait, if its target is to be asked about now, and says whether it does. `step`
 * is taken once a rule decides, or the time is up, and must judge the target again.
 */
bool ask_hold(Connection *connection, Step step);
/* After a change of the rules. */
void ask_review(Hub *hub);
