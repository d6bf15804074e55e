/* tools/score/summary.h: a scorer's findings as JSON, and that JSON as text. docs/scoring.md lists the keys. */
#pragma once

#include "tools/score/score.h"

#include <jansson.h>
#include <stdio.h>

/* The main figures are the numbers at the top level, and every table is a list of rows. NULL if memory runs out. */
json_t *summary_create(scorer *s, bool with_tables);

void summary_print_figures(FILE *out, json_t *summary);

/* Every object and table that it has, each under its name. */
void summary_print_details(FILE *out, json_t *summary);
