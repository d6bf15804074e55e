/* app/commands.h: one function a command. MPI is running, and argv[0] is the command's name. Every rank must return
 * the same status; main prints rank 0's message and exits with it. */
#pragma once

#include "model/error.h"

#include <stdbool.h>

/* X(name, summary). Without a command's name, the arguments go to command_reconstruct. */
#define TRK_COMMANDS(X)                                                              \
    X(import, "make an events file of TrackML's or ACTS's files")                    \
    X(info, "say what an events or tracks file holds")                               \
    X(check, "read all of a file and name its faults")                               \
    X(simulate, "make events with truth, in a built-in detector or a file's")        \
    X(extend, "follow tracks that were found elsewhere into outer layers")           \
    X(follow, "find tracks from your own seeds, which are lists of hits")            \
    X(refit, "fit lists of hits, or stored tracks in another field or alignment")    \
    X(align, "find the modules' shifts and rotations from tracks")                   \
    X(merge, "join tracks files")                                                    \
    X(pack, "store cells in a third of the bytes, or a TPC's clusters in far fewer") \
    X(unpack, "store packed cells or clusters plain")                                \
    X(config, "print the configuration in force, or the table of options")           \
    X(score, "hold tracks against the truth: efficiency, fakes, resolutions")        \
    X(export, "write tracks as ACTS's CSV files or a TrackML submission")

#define X(name, summary) trk_status command_##name(int argc, char **argv, trk_error *error);
TRK_COMMANDS(X)
#undef X

trk_status command_reconstruct(int argc, char **argv, trk_error *error);

/* `pack --clusters` is the main job with another output. */
bool asks_for_clusters(int argc, char **argv);
trk_status command_pack_clusters(int argc, char **argv, trk_error *error);

/* Prints a line of progress or a warning. */
void command_say(const char *format, ...) __attribute__((format(printf, 1, 2)));
