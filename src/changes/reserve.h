#pragma once

#include "changes/stack.h"
