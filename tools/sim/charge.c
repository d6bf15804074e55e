#include "tools/sim/charge.h"

#include "model/truth.h"
#include "tools/sim/gas.h"
#include "tools/sim/material.h"

static const double least_activation = 1e-6;

/* A gas gives few electrons, whose centroid strays by the cloud's width over the root of an effective count. */
static const double cloud_electrons = 6;
enum { CLOUD_REACH = 16, CLOUD_CELLS = 2 * CLOUD_REACH + 1 };

/* Where a hit's charge arrives, in cells from the grid's corner: spread evenly over middle - span / 2 to + span / 2. */
typedef struct {
    double middle[2], span[2];
    int channels[2];
    double path; /* mm */
} streak;

static streak streak_of(const trk_module *module, const sim_hit *hit)
{
    const double thickness = module->thickness;
    streak line = {.path = thickness > 0 ? thickness * sim_path_factor(hit->direction[2]) : 1};
    const double rising_path = copysign(line.path, hit->direction[2]); /* so that the span runs along +w */
    const trk_place place = trk_grid_of_local(module, sim_hit_local(hit));
    const trk_place direction =
        trk_grid_step(module, sim_hit_local(hit), (trk_place){{hit->direction[0], hit->direction[1]}});
    for (int axis = 0; axis < 2; axis++) {
        const double span = rising_path * direction.at[axis] + 2 * module->readout_side * module->shift[axis];
        const double middle = (float)place.at[axis] - module->shift[axis] - (float)trk_grid_corner(module, axis);
        line.middle[axis] = middle / module->pitch[axis];
        line.span[axis] = thickness > 0 ? span / module->pitch[axis] : 0;
        line.channels[axis] = (int)trk_module_channels(module, axis);
    }
    if (module->fan_radius != 0) { /* its first and last rows reach to its ends, which need not be arcs like theirs */
        const double clear = fmin(fabs(line.span[1]), line.channels[1]) / 2 + 1e-6;
        line.middle[1] = fmin(fmax(line.middle[1], clear), line.channels[1] - clear);
    }
    return line;
}

static float read_out(const trk_module *module, double charge, sim_random *random)
{
    if (module->charge_spread == 0)
        return 1;
    return (float)fmax(charge * (1 + module->charge_spread * sim_gaussian(random)), least_activation);
}

static int nearest_channel(const streak *line, int axis, double coordinate)
{
    return (int)fmin(fmax(coordinate, 0), line->channels[axis] - 1);
}

/* A stretch of a streak, in fractions of its span from the middle. */
typedef struct {
    double from, to;
} stretch;

/* The part of `whole` that lies from `low` up to `high` along an axis. It is empty if from >= to. */
static stretch clip(const streak *line, stretch whole, int axis, double low, double high)
{
    const double middle = line->middle[axis], span = line->span[axis];
    if (span == 0)
        return middle >= low && middle < high ? whole : (stretch){0};
    const double at_low = (low - middle) / span, at_high = (high - middle) / span;
    return (stretch){fmax(whole.from, fmin(at_low, at_high)), fmin(whole.to, fmax(at_low, at_high))};
}

typedef struct {
    int first, last;
} channel_range;

static channel_range channels_under(const streak *line, stretch part, int axis)
{
    const double from = line->middle[axis] + part.from * line->span[axis];
    const double to = line->middle[axis] + part.to * line->span[axis];
    return (channel_range){nearest_channel(line, axis, fmin(from, to)), nearest_channel(line, axis, fmax(from, to))};
}

static void deposit_streak(const trk_module *module, const streak *line, sim_random *random, sim_list *cells)
{
    const stretch whole = {-0.5, 0.5};
    const channel_range rows = channels_under(line, whole, 1);
    for (int row = rows.first; row <= rows.last; row++) {
        const stretch in_row = clip(line, whole, 1, row, row + 1);
        const channel_range columns = channels_under(line, in_row, 0);
        for (int column = columns.first; column <= columns.last; column++) {
            const stretch in_cell = clip(line, in_row, 0, column, column + 1);
            if (in_cell.from >= in_cell.to)
                continue;
            const sim_cell cell = {{column, row}, read_out(module, line->path * (in_cell.to - in_cell.from), random)};
            SIM_APPEND(cells, cell);
        }
    }
}

/* A cloud's share of the charge in each channel along one axis. */
typedef struct {
    int first, count;
    double share[CLOUD_CELLS];
} profile;

/* `width` is in cells. The track's own extent widens the cloud. */
static void profile_cloud(const streak *line, int axis, double width, sim_random *random, profile *out)
{
    const double middle = line->middle[axis] + width / sqrt(cloud_electrons) * sim_gaussian(random);
    const double sigma = sqrt(width * width + line->span[axis] * line->span[axis] / 12);
    const double reach = fmin(3.5 * sigma, CLOUD_REACH - 1);
    out->first = nearest_channel(line, axis, middle - reach);
    out->count = nearest_channel(line, axis, middle + reach) - out->first + 1;
    double below = erf((out->first - middle) / (M_SQRT2 * sigma));
    for (int i = 0; i < out->count; i++) {
        const double above = erf((out->first + i + 1 - middle) / (M_SQRT2 * sigma));
        out->share[i] = (above - below) / 2;
        below = above;
    }
}

static double activation_per_mm(const trk_module *module)
{
    return sim_is_gas(module) && module->gain > 0 ? module->gain : 1;
}

/* Its tails have no end, so they are cut where even two of them would stay below the threshold. */
static void deposit_cloud(const trk_module *module, const streak *line, double width, double ionisation,
                          sim_random *random, sim_list *cells)
{
    const double charge = activation_per_mm(module) * line->path * ionisation * sim_gas_straggling(random);
    const double faintest = module->charge_spread > 0 ? module->threshold / 2 : module->threshold;
    profile columns, rows;
    profile_cloud(line, 0, width / module->pitch[0], random, &columns);
    profile_cloud(line, 1, width / module->pitch[1], random, &rows);
    for (int row = 0; row < rows.count; row++) {
        for (int column = 0; column < columns.count; column++) {
            const double collected = charge * rows.share[row] * columns.share[column];
            if (collected < faintest)
                continue;
            const sim_cell cell = {{columns.first + column, rows.first + row}, read_out(module, collected, random)};
            SIM_APPEND(cells, cell);
        }
    }
}

static void deposit_noise(const trk_module *module, const streak *line, sim_random *random, sim_list *cells)
{
    const double charge = module->threshold + activation_per_mm(module) * line->path * sim_uniform(random, 0.1, 1);
    const sim_cell cell = {{nearest_channel(line, 0, line->middle[0]), nearest_channel(line, 1, line->middle[1])},
                           read_out(module, charge, random)};
    SIM_APPEND(cells, cell);
}

void sim_deposit(const trk_module *module, const sim_hit *hit, sim_random *random, sim_list *cells)
{
    const streak line = streak_of(module, hit);
    /* Diffusion adds variance in proportion to the drift. */
    const float variance[2] = {module->cloud_width[0] * module->cloud_width[0],
                               module->cloud_width[1] * module->cloud_width[1]};
    const double cloud_variance = sim_module_taper(module, variance, hit->local[1]);
    if (hit->particle == TRK_HIT_NOISE)
        deposit_noise(module, &line, random, cells);
    else if (cloud_variance > 0)
        deposit_cloud(module, &line, sqrt(cloud_variance), hit->ionisation, random, cells);
    else
        deposit_streak(module, &line, random, cells);
}
