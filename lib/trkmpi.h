/* trkmpi.h: reconstructs charged-particle tracks from events in memory, on a GPU or the CPU.
 *
 * The library never prints, exits or starts MPI. Units are mm, GeV, tesla and radians. Tables and their columns have
 * the names and meanings that they have in the program's events and tracks files. Arrays that a caller passes are
 * copied or read during the call, and never kept. A pointer may be NULL only where that is said, or where it points to
 * no rows. Every _destroy takes NULL. */
#ifndef TRKMPI_H
#define TRKMPI_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    TRKMPI_OK = 0,
    TRKMPI_FAILED = 1, /* bad data, too little memory, or a fault of the device */
    TRKMPI_USAGE = 2   /* a wrong argument or configuration */
} trkmpi_status;

/* Why the calling thread's last call did not return TRKMPI_OK. It lasts until that thread's next call. */
const char *trkmpi_last_error(void);

/* Such as "0.1.0". */
const char *trkmpi_version(void);

/* Callers name the type that they give or expect for a column, so that a mistake is an error and no misreading. */
typedef enum { TRKMPI_UINT8 = 1, TRKMPI_UINT16, TRKMPI_UINT32, TRKMPI_UINT64, TRKMPI_FLOAT32 } trkmpi_type;

/* The detector. Its values are checked when a tracker is made of it. */

typedef struct trkmpi_detector trkmpi_detector;

/* It starts with no field and no material, and with the beam spot of a file that gives none. */
trkmpi_status trkmpi_detector_create(size_t modules, trkmpi_detector **detector);
void trkmpi_detector_destroy(trkmpi_detector *detector);

/* Sets a column of /detector/modules, such as "center". `count` is the number of modules times the column's width. */
trkmpi_status trkmpi_detector_set_column(trkmpi_detector *detector, const char *name, trkmpi_type type,
                                         const void *values, size_t count);

trkmpi_status trkmpi_detector_set_dead_cells(trkmpi_detector *detector, size_t count, const uint32_t *module,
                                             const uint16_t *channel0, const uint16_t *channel1);

/* `sigma` is the spread of the collision points. */
trkmpi_status trkmpi_detector_set_beam_spot(trkmpi_detector *detector, const float position[3], const float sigma[3]);

/* dx/dz and dy/dz of the line through the beam spot's position along which the collisions lie. */
trkmpi_status trkmpi_detector_set_beam_slope(trkmpi_detector *detector, const float slope[2]);

/* Vouches for a detector that would be refused as being in other units, transposed, or beyond its field map. */
trkmpi_status trkmpi_detector_mark_unusual(trkmpi_detector *detector);

typedef enum { TRKMPI_CYLINDER = 0, TRKMPI_DISC = 1 } trkmpi_shape;

/* Adds a sheet of material around the z axis: a cylinder at r = `position` from z = `min` to `max`, or a disc at
 * z = `position` from r = `min` to `max`. Each of its equal bins has radiation lengths and g/cm2 at normal incidence.
 */
trkmpi_status trkmpi_detector_add_material(trkmpi_detector *detector, trkmpi_shape shape, float position, float min,
                                           float max, size_t bins, const float *x_over_x0, const float *areal_density);

/* The same for material that varies in phi. Both arrays are bins x phi_bins; the equal bins in phi start at -pi. */
trkmpi_status trkmpi_detector_add_material_map(trkmpi_detector *detector, trkmpi_shape shape, float position, float min,
                                               float max, size_t bins, size_t phi_bins, const float *x_over_x0,
                                               const float *areal_density);

/* Each of these four replaces the field. A solenoid's strength is Bz at its centre. A map's points are evenly spaced
 * from `min` to `max`, ends included, and its values are [r][z](Br, Bz) or [x][y][z](Bx, By, Bz). */
trkmpi_status trkmpi_detector_set_constant_field(trkmpi_detector *detector, const double b[3]);
trkmpi_status trkmpi_detector_set_solenoid(trkmpi_detector *detector, const double center[3], double strength,
                                           double half_length, double radius);
trkmpi_status trkmpi_detector_set_rz_field(trkmpi_detector *detector, const double center[3], const uint32_t points[2],
                                           const double min[2], const double max[2], const float *values);
trkmpi_status trkmpi_detector_set_xyz_field(trkmpi_detector *detector, const uint32_t points[3], const double min[3],
                                            const double max[3], const float *values);

/* The configuration: every option that changes the tracks. A call that fails leaves it as it was. */

typedef struct trkmpi_config trkmpi_config;

/* A NULL preset is "standard". */
trkmpi_status trkmpi_config_create(const char *preset, trkmpi_config **config);
void trkmpi_config_destroy(trkmpi_config *config);

/* What the program's --config and --set do: the text of a JSON file, or a setting such as "fit.mass=0.10566". */
trkmpi_status trkmpi_config_apply_json(trkmpi_config *config, const char *json);
trkmpi_status trkmpi_config_set(trkmpi_config *config, const char *setting);

/* Every option, as JSON. The caller frees `*json` with free(). */
trkmpi_status trkmpi_config_dump(const trkmpi_config *config, char **json);

/* Results: tables that each reconstruction replaces, reusing their memory. */

typedef struct trkmpi_results trkmpi_results;

/* The extra tables and columns of the program's --write. */
enum { TRKMPI_MEASUREMENTS = 1, TRKMPI_CELL_LINKS = 2, TRKMPI_SEEDS = 4, TRKMPI_STATES = 8 };

trkmpi_status trkmpi_results_create(unsigned extras, trkmpi_results **results);
void trkmpi_results_destroy(trkmpi_results *results);

/* Finds a column, such as "tracks/parameters" or "events/track_offset". Its rows lie one after the other, and last
 * until the results are next used or destroyed. `rows` and `width`, the values in a row, may be NULL. */
trkmpi_status trkmpi_results_column(const trkmpi_results *results, const char *name, trkmpi_type type,
                                    const void **values, size_t *rows, size_t *width);

/* The name and type of the results' column number `index`, from 0; NULL past the last. */
const char *trkmpi_results_column_name(const trkmpi_results *results, size_t index, trkmpi_type *type);

/* What is wrong with the first bad event, such as "cell 17 names module 20113, but ..."; empty if all are good. */
const char *trkmpi_results_fault(const trkmpi_results *results);

/* A line for each bound on work that these events reached, and for each sign in the tracker's recent events that the
 * detector's description is wrong, such as a displaced beam; empty if there is none. Both texts last as the columns do.
 */
const char *trkmpi_results_warnings(const trkmpi_results *results);

/* From any thread: the call that is filling these results, or else the next, fails once the
 * batches that it has begun are done. */
void trkmpi_results_cancel(trkmpi_results *results);

/* Words a value of "events/status". */
const char *trkmpi_event_status_meaning(uint32_t status);

/* The tracker: a detector and a configuration on one device, with all the memory that it will use there. */

typedef struct trkmpi_tracker trkmpi_tracker;

enum { TRKMPI_CPU = -1 };

/* In place of a stream's number, from any number of threads: the call waits for a free stream. A reconstruction of more
 * events than suit one stream takes several, with threads of its own that end before it returns. */
enum { TRKMPI_ANY_STREAM = -2 };

/* With none, trkmpi_last_error says whether the build, the driver or the card is missing. */
int trkmpi_gpu_count(void);

/* `device` is a GPU's ordinal or TRKMPI_CPU. Up to `streams` threads may reconstruct at once, each with its own stream
 * number and results. The streams share `memory_bytes`; 0 leaves it to the library, which takes at most half of
 * what the device has. The detector and the configuration may be destroyed afterwards. */
trkmpi_status trkmpi_tracker_create(const trkmpi_detector *detector, const trkmpi_config *config, int device,
                                    int streams, size_t memory_bytes, trkmpi_tracker **tracker);
void trkmpi_tracker_destroy(trkmpi_tracker *tracker);

/* 0 if the tracks that it gives and takes are at the perigee. 1 if, without a beam spot, they are on a plane: their
 * first two parameters are then u and v there. `plane`, which may be NULL, gets its origin and its u, v and w axes. */
int trkmpi_tracker_reference_plane(const trkmpi_tracker *tracker, float plane[12]);

/* Reconstructs a batch of events, and returns when the results are there. Event i owns rows offset[i] up to
 * offset[i + 1] of the arrays, in any order. A bad event is no failure: it has a nonzero "events/status" and no
 * tracks. After a failure the results are empty. */
trkmpi_status trkmpi_reconstruct_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                       const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                       const float *activation, trkmpi_results *results);

/* The same for events that are already clustered. `local` and `variance` hold a (u, v) pair for each row. */
trkmpi_status trkmpi_reconstruct_measurements(trkmpi_tracker *tracker, int stream, size_t events,
                                              const uint64_t *offset, const uint32_t *module, const float *local,
                                              const float *variance, trkmpi_results *results);

/* Tracks that were found elsewhere, to extend into outer layers, to refit, or to take as seeds. */

typedef struct trkmpi_tracks trkmpi_tracks;

trkmpi_status trkmpi_tracks_create(trkmpi_tracks **tracks);
void trkmpi_tracks_destroy(trkmpi_tracks *tracks);

/* Sets a column of `count` values in all. "events/track_offset" is needed, with "tracks/parameters" and
 * "tracks/covariance", or with the hits in "tracks/hit_offset" and "hits/measurement", or with both. With
 * "tracks/alpha" and "tracks/x" the parameters are in ALICE's local form. "hits/module" and "hits/local" are verified,
 * and "tracks/later_hits" are not fitted. "tracks/holes" and "tracks/pass" are handed on. */
trkmpi_status trkmpi_tracks_set_column(trkmpi_tracks *tracks, const char *name, trkmpi_type type, const void *values,
                                       size_t count);

/* The next two calls then take the tracks' first hits as seeds for the CKF, as the program's `follow` does. */
trkmpi_status trkmpi_tracks_mark_as_seeds(trkmpi_tracks *tracks);

/* As trkmpi_reconstruct_cells and _measurements, but the results have one track for each of `tracks` and no others.
 * They are extended if the configuration has extension.enabled=1, and otherwise only refitted. */
trkmpi_status trkmpi_extend_cells(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                  const uint32_t *module, const uint16_t *channel0, const uint16_t *channel1,
                                  const float *activation, const trkmpi_tracks *tracks, trkmpi_results *results);
trkmpi_status trkmpi_extend_measurements(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                         const uint32_t *module, const float *local, const float *variance,
                                         const trkmpi_tracks *tracks, trkmpi_results *results);

/* A column of /cells or /measurements, such as "channel0" or "charge", with `count` values in all. */
typedef struct {
    const char *name;
    trkmpi_type type;
    const void *values;
    size_t count;
} trkmpi_input;

/* Any of the four calls above, with the optional columns too. The events are clustered if there is a column "local".
 * The offsets go from 0 to the number of rows. `tracks` is NULL if they are to be found. */
trkmpi_status trkmpi_reconstruct(trkmpi_tracker *tracker, int stream, size_t events, const uint64_t *offset,
                                 size_t columns, const trkmpi_input *inputs, const trkmpi_tracks *tracks,
                                 trkmpi_results *results);

/* Tracks at any point: their parameters and covariance after the field and the material on the way there. */

/* What became of a track. From TRKMPI_MISSED on, its results are NaN. */
enum {
    TRKMPI_REACHED = 0,
    TRKMPI_REACHED_BEYOND_FIELD = 1, /* by a way outside the map or the coil, where the field at its edge was assumed */
    TRKMPI_MISSED = 2,               /* not there within 10 turns and 50 m */
    TRKMPI_RANGED_OUT = 3,           /* the material stopped it */
    TRKMPI_INVALID = 4               /* its parameters, covariance, mass or target are not finite, or out of range */
};

/* Takes each track, with or against its flight, to its closest approach to the line along z through its point. That is
 * the approach within half a turn of its perigee.
 *
 * A track has a row of 5 `parameters`, 15 of `covariance` and 1 `mass`, as the results' "tracks/" columns of these
 * names, and x, y and z in `points`. Without `covariance` it starts with no errors, and without `mass` it has fit.mass.
 *
 * It gets d0, z0, phi, theta and q/p, with d0 and z0 counted from the point, their covariance, the length of its path,
 * which is negative against the flight, and an outcome. `new_covariance` and `path` may be NULL too. The new arrays may
 * be the old ones. The call takes up the stream, as a reconstruction does. */
trkmpi_status trkmpi_propagate_to_points(trkmpi_tracker *tracker, int stream, size_t tracks, const float *parameters,
                                         const float *covariance, const float *mass, const float *points,
                                         float *new_parameters, float *new_covariance, float *path, uint8_t *outcome);

/* With the flight, against it, or whichever of the two leads from the perigee towards the plane. */
typedef enum { TRKMPI_FORWARD = 1, TRKMPI_BACKWARD = -1, TRKMPI_NEAREST = 0 } trkmpi_direction;

/* The same to the first crossing of a plane, which has no edges. A row of `planes` has 9 values: the centre, and the u
 * and v axes as perpendicular unit vectors. The new parameters are u, v, phi, theta and q/p. */
trkmpi_status trkmpi_propagate_to_planes(trkmpi_tracker *tracker, int stream, size_t tracks, const float *parameters,
                                         const float *covariance, const float *mass, const float *planes,
                                         trkmpi_direction direction, float *new_parameters, float *new_covariance,
                                         float *path, uint8_t *outcome);

#ifdef __cplusplus
}
#endif

#endif
