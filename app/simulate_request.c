#include "app/simulate_request.h"

#include "app/options.h"
#include "model/limits.h"
#include "model/numbers.h"
#include "tools/sim/detectors.h"

#include <math.h>
#include <string.h>

enum { NOT_GIVEN = -1, MAX_PARTICLES = 200000, SPRAY_PARTICLES = 100, MAX_ETA = 8, MAX_BEAM_OFFSET = 10000 };

static const double min_pt = 0.02, max_pt = 1e5; /* GeV */
static const double max_divergence = 1, beam_divergence = 1e-3, spray_divergence = 0.08;

/* Options whose meaning or default depends on others. */
typedef struct {
    double pileup, noise;
    int particles, jet;
    const char *gun, *pt, *momentum, *divergence, *charge, *eta, *beam, *beam_sigma, *beam_slope;
} given_options;

/* Reads up to `capacity` numbers with `separator` between them, none larger than `limit`. Returns how many, or 0 if it
 * cannot. */
static int parse_numbers(const char *text, char separator, int capacity, double limit, double *values)
{
    const int count = numbers_read(text, separator, values, capacity);
    if (count > capacity)
        return 0;
    for (int i = 0; i < count; i++)
        if (fabs(values[i]) > limit)
            return 0;
    return count;
}

static trk_status set_eta_range(const char *text, simulate_request *request, trk_error *error)
{
    double eta[2] = {sim_detector_eta_max(request->detector)};
    const int count = text ? parse_numbers(text, strchr(text, ':') ? ':' : ',', 2, MAX_ETA, eta) : 1;
    request->options.eta_min = count == 2 ? eta[0] : -eta[0];
    request->options.eta_max = count == 2 ? eta[1] : eta[0];
    if (count == 0 || request->options.eta_min > request->options.eta_max)
        return trk_misuse(error, "--eta needs MAX or MIN,MAX, in rising order from -%d to %d, not '%s'", MAX_ETA,
                          MAX_ETA, text);
    return TRK_OK;
}

static bool parse_sigmas(const char *text, double sigma[3])
{
    return parse_numbers(text, ',', 3, MAX_BEAM_OFFSET, sigma) == 3 && sigma[0] >= 0 && sigma[1] >= 0 && sigma[2] >= 0;
}

static trk_status set_beam(const given_options *given, simulate_request *request, trk_error *error)
{
    request->moves_beam = given->beam != NULL;
    request->resizes_beam = given->beam_sigma != NULL;
    request->tilts_beam = given->beam_slope != NULL;
    if (given->beam && parse_numbers(given->beam, ',', 3, MAX_BEAM_OFFSET, request->beam_position) != 3)
        return trk_misuse(error, "--beam needs X,Y,Z, each within %d mm of 0, not '%s'", MAX_BEAM_OFFSET, given->beam);
    if (given->beam_sigma && !parse_sigmas(given->beam_sigma, request->beam_sigma))
        return trk_misuse(error, "--beam-sigma needs X,Y,Z, each from 0 to %d mm, not '%s'", MAX_BEAM_OFFSET,
                          given->beam_sigma);
    if (given->beam_slope && parse_numbers(given->beam_slope, ',', 2, TRK_MAX_BEAM_SLOPE, request->beam_slope) != 2)
        return trk_misuse(error, "--beam-slope needs DX,DY, each within %g of 0, not '%s'", TRK_MAX_BEAM_SLOPE,
                          given->beam_slope);
    return TRK_OK;
}

static trk_status parse_momenta(const char *name, const char *text, sim_pt_choice *pt, trk_error *error)
{
    pt->is_range = strchr(text, ':') != NULL;
    pt->count = parse_numbers(text, pt->is_range ? ':' : ',', SIM_MAX_GUN_PTS, max_pt, pt->values);
    bool good = pt->is_range ? pt->count == 2 && pt->values[0] <= pt->values[1] : pt->count > 0;
    for (int i = 0; i < pt->count; i++)
        good &= pt->values[i] >= min_pt;
    if (good)
        return TRK_OK;
    return trk_misuse(error,
                      "--%s needs a value, a list of up to %d such as 1,10,100, or a rising range such as 1:100, all "
                      "from %g to %g GeV, not '%s'",
                      name, SIM_MAX_GUN_PTS, min_pt, max_pt, text);
}

static trk_status set_gun(const given_options *given, sim_options *options, trk_error *error)
{
    if (given->gun)
        options->gun = sim_species_named(given->gun);
    const bool has_gun = given->gun || options->gun != SIM_NO_SPECIES;
    if (options->momentum.count == 0 && has_gun != (given->pt != NULL))
        return trk_misuse(error, "--gun and --pt go together, as in --gun muon --pt 10; for a beam, give --momentum "
                                 "instead of --pt");
    if (has_gun && options->gun == SIM_NO_SPECIES)
        return trk_misuse(error, "--gun needs one of " SIM_SPECIES_NAMES ", not '%s'", given->gun);
    if (options->reversed && (!has_gun || options->momentum.count == 0))
        return trk_misuse(error, "--reversed needs a beam: --gun and --momentum");
    if (given->charge) {
        double charge;
        if (!has_gun || !parse_real(given->charge, &charge) || (charge != 0 && fabs(charge) != 1))
            return trk_misuse(error, "--charge needs a --gun, and is 1, -1 or 0 for both");
        options->charge = (int)charge;
    }
    return given->pt ? parse_momenta("pt", given->pt, &options->gun_pt, error) : TRK_OK;
}

static trk_status parse_divergence(const char *text, double divergence[2], trk_error *error)
{
    const int count = parse_numbers(text, ',', 2, max_divergence, divergence);
    if (count == 1)
        divergence[1] = divergence[0];
    if (count == 0 || divergence[0] < 0 || divergence[1] < 0)
        return trk_misuse(error, "--divergence needs one or two angles from 0 to %g radians, not '%s'", max_divergence,
                          text);
    return TRK_OK;
}

/* A built-in detector of planes has its own beam, unless the options ask for a collider's particles. */
static trk_status set_forward(const given_options *given, const sim_options *usual, sim_options *options,
                              trk_error *error)
{
    const bool is_collider = given->pt || given->eta || given->jet > 0;
    if (is_collider && (given->momentum || given->divergence))
        return trk_misuse(error, "--momentum and --divergence do not go with --pt, --eta or --jet");
    options->divergence[0] = options->divergence[1] = given->gun ? beam_divergence : spray_divergence;
    if (usual && !is_collider) {
        options->gun = usual->gun;
        options->charge = given->gun ? 0 : usual->charge;
        options->momentum = usual->momentum;
        memcpy(options->divergence, usual->divergence, sizeof options->divergence);
    }
    if (given->momentum)
        TRK_TRY(parse_momenta("momentum", given->momentum, &options->momentum, error));
    if (given->divergence && options->momentum.count == 0)
        return trk_misuse(error, "--divergence needs --momentum");
    return given->divergence ? parse_divergence(given->divergence, options->divergence, error) : TRK_OK;
}

static trk_status set_sources(const given_options *given, sim_options *options, trk_error *error)
{
    const bool has_pileup = given->pileup != NOT_GIVEN, has_particles = given->particles != NOT_GIVEN;
    if (has_pileup && has_particles)
        return trk_misuse(error, "give --pileup or --particles, not both");
    TRK_TRY(set_gun(given, options, error));
    const bool has_gun = options->gun != SIM_NO_SPECIES, is_forward = options->momentum.count > 0;
    options->pileup = has_particles || has_gun || is_forward || given->jet > 0 ? 0 : 200;
    options->particles = is_forward && !has_pileup ? SPRAY_PARTICLES : 0;
    if (has_gun)
        options->particles = 1;
    options->noise = has_gun && !has_pileup ? 0 : 1;
    options->jet = (uint32_t)given->jet;
    if (has_pileup)
        options->pileup = given->pileup;
    if (has_particles)
        options->particles = (uint32_t)given->particles;
    if (given->noise != NOT_GIVEN)
        options->noise = given->noise;
    return TRK_OK;
}

trk_status simulate_request_parse(int argc, char **argv, simulate_request *request, trk_error *error)
{
    *request = (simulate_request){.detector = "barrel-endcap", .events = 10, .field_scale = 1};
    request->options = sim_options_default();
    given_options given = {.pileup = NOT_GIVEN, .noise = NOT_GIVEN, .particles = NOT_GIVEN};
    const option options[] = {
        {"detector", "NAME|FILE",
         SIM_DETECTOR_NAMES " (default: the first), a table of layers in a .json file, or an events file's",
         .text = &request->detector},
        {"events", "N", "how many to make (10); 0 writes the detector alone", .count = &request->events, .max = 1e9},
        {"seed", "S", "of the random numbers (1)", .count = &request->options.seed},
        {"pileup", "MU", "mean number of collisions an event (200, unless another source is given)",
         .real = &given.pileup, .max = 5000},
        {"particles", "N", "exactly this many an event, from one collision or from the gun",
         .integer = &given.particles, .max = MAX_PARTICLES},
        {"gun", "SPECIES", SIM_SPECIES_NAMES "; one particle unless --particles", .text = &given.gun},
        {"pt", "GEV", "the gun's pT: a value, a list A,B,... to draw from, or a range MIN:MAX, flat in log pT",
         .text = &given.pt},
        {"momentum", "GEV",
         "written like --pt: send particles along the planes' axis, as the gun's beam or a target's spray",
         .text = &given.momentum},
        {"divergence", "U[,V]", "rms of that beam's angles (0.001), or the most for a spray (0.08), radians",
         .text = &given.divergence},
        {"reversed", NULL, "send that beam against the axis, such as along -z", .flag = &request->options.reversed},
        {"charge", "1|-1", "of the gun's particles (both)", .text = &given.charge},
        {"jet", "N", "add this many particles in one narrow cone", .integer = &given.jet, .max = MAX_PARTICLES},
        {"eta", "MAX|MIN,MAX", "range of pseudorapidity (4; for tpc, 0.9)", .text = &given.eta},
        {"noise", "FACTOR", "on the number of noise hits (1; for a gun without pile-up, 0)", .real = &given.noise,
         .max = 1000},
        {"turns", "N", "of its helix that a particle is followed for (0.6; with a gas, 4)",
         .real = &request->options.turns, .min = 0.01, .max = 100},
        {"smear", NULL, "write measurements with Gaussian errors instead of cells", .flag = &request->options.smear},
        {"dead-modules", "FRACTION", "of the modules to switch off (0)", .real = &request->dead_modules, .max = 1},
        {"beam", "X,Y,Z", "move the beam spot there, mm", .text = &given.beam},
        {"beam-sigma", "X,Y,Z", "spread the collisions by this much, mm", .text = &given.beam_sigma},
        {"beam-slope", "DX,DY", "tilt the line that they lie along: dx/dz and dy/dz", .text = &given.beam_slope},
        {"field-scale", "FACTOR", "on the field: negative reverses it, 0 is none (1)", .real = &request->field_scale,
         .min = -10, .max = 10},
        {"force", NULL, "replace an existing file", .flag = &request->force},
        {0},
    };
    const command_syntax syntax = {"simulate [OPTION]... EVENTS.h5",
                                   "Simulates events with their truth. Any number of ranks makes the same events.",
                                   options, 1, 1};
    text_list files;
    TRK_TRY(options_parse(argc, argv, &syntax, &files, error));
    request->output = files.items[0];
    TRK_TRY(set_forward(&given, sim_detector_beam(request->detector), &request->options, error));
    TRK_TRY(set_sources(&given, &request->options, error));
    TRK_TRY(set_eta_range(given.eta, request, error));
    return set_beam(&given, request, error);
}
