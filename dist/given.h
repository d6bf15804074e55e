/* dist/given.h: the given tracks of a job that refits, extends or follows them, beside its sequence of events. */
#pragma once

#include "dist/inputs.h"
#include "hdf5io/tracks/given_reader.h"

/* Finds where their events lie in the sequence. Fails unless the inputs have all of them, and they all of the job's. */
trk_status given_survey(const job_options *options, job_inputs *inputs, trk_error *error);

/* Fails if the file is no longer the one that was surveyed. */
trk_status given_reopen(const job_options *options, const job_inputs *inputs, given_reader **reader, trk_error *error);

/* What was wrong with an event when its tracks were found stays with them. */
void given_hand_on(const given_events *given, trk_results *results);
