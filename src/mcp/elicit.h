/* Putting the questions of --ask to the client's user, as requests for elicitation. */
#pragma once

#include "mcp/task.h"

/* With the capabilities from `initialize`. Does nothing unless both sides can. */
void elicit_begin(Session *session, const json_t *capabilities);
/* Takes in a response of the client's. One to no open question is ignored. */
void elicit_receive(Session *session, const json_t *response);
void elicit_end(Session *session);
