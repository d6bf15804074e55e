#include "tools/score/missed.h"

#include "tools/score/perigee.h"

#include <inttypes.h>

void missed_write_header(FILE *stream)
{
    fputs("input,event,particle_id,pdg,pt,eta,phi,vertex_radius,vertex_z,hits,labelled_hits,"
          "stage,measured_hits,seeds,track,track_pass,track_length,track_right_hits\n",
          stream);
}

void missed_write_row(void *list, const event_match *match, uint32_t p, const particle_progress *progress)
{
    FILE *stream = ((missed_list *)list)->stream;
    const paired_event *event = ((missed_list *)list)->event;
    const trk_particle *particle = &event->truth->particles[p];
    const particle_match *matched = &match->particles[p];
    const kinematics k = kinematics_of_particle(particle);
    fprintf(stream, "%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d,%g,%g,%g,%g,%g,%u,%u,", event->input, event->id,
            particle->id, particle->pdg, k.pt, k.eta, k.phi, production_radius(event->detector, particle),
            particle->vertex[2], particle->hits, matched->labelled);

    if (progress)
        fprintf(stream, "%s,%u,%u,", loss_stage_name(progress->stage), progress->measured, progress->seeds);
    else
        fputs("unknown,,,", stream);

    const uint32_t track = matched->best_track;
    if (track != TRK_NONE)
        fprintf(stream, "%u,%u,%u,%u\n", track, match->event->tracks_pass[track], match->tracks[track].verdict.length,
                matched->best_right);
    else
        fputs(",,0,0\n", stream);
}
