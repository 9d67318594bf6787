/* Getting an image's layers ready for one sandbox, and keeping `hutch image rm` from them. */
#pragma once

#include "policy/plan.h"

/* Descriptors with a shared lock. */
typedef VEC(int) LayerLocks;

/* It does nothing for a Plan without an image. */
int image_layers_hold(LayerLocks *locks, const Plan *plan, Error *err);
void image_layers_release(LayerLocks *locks);
