/* tools/score/missed.h: the CSV list of missed particles. */
#pragma once

#include "tools/score/losses.h"
#include "tools/score/pairing.h"

#include <stdio.h>

typedef struct {
    FILE *stream;
    const paired_event *event; /* the one being scored */
} missed_list;

void missed_write_header(FILE *stream);

/* A score_options.on_missed, whose context is a missed_list. */
void missed_write_row(void *list, const event_match *match, uint32_t p, const particle_progress *progress);
