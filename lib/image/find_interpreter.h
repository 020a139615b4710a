/* Tells whether a file holds one of the interpreters whose frames prof can read. */
#pragma once

#include "image/tables.h"

/* Sets the tables' `interpreter`, once their symbols and rules are there. */
void image_find_interpreter(struct image_tables *tables, struct elf *elf);
