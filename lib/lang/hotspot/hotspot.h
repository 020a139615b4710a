/* HotSpot, the virtual machine of OpenJDK 8 to 25. */
#pragma once

#include "lang/vm/vm.h"

extern const struct interpreter_kind hotspot_kind;
