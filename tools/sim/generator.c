/* tools/sim/generator.c: each draw stands in a statement of its own, since C leaves the order of arguments open. */
#include "tools/sim/generator.h"

static const double particles_per_unit_eta = 6.25; /* in one collision: 10,000 to |eta| = 4 at pile-up 200 */
static const double displaced_fraction = 0.04;
static const double jet_radius = 0.05; /* in eta and phi */
static const double spray_kick = 0.3;  /* GeV: rms of each component of a hadron's pT */

typedef struct {
    double pt, eta, phi;
} kinematics;

dvec sim_collision_point(const trk_beam_spot *beam, sim_random *random)
{
    double point[3];
    for (int axis = 0; axis < 3; axis++)
        point[axis] = beam->position[axis] + beam->sigma[axis] * sim_gaussian(random);
    for (int axis = 0; axis < 2; axis++)
        point[axis] += beam->slope[axis] * (point[2] - beam->position[2]);
    return (dvec){point[0], point[1], point[2]};
}

/* A power law from 0.1 GeV, matched to the quantiles of a TrackML event. */
static double draw_soft_pt(sim_random *random)
{
    return 0.1 + 1.7 * (pow(sim_uniform(random, 0, 1), -1.0 / 5) - 1);
}

static double draw_flat_in_log(double min, double max, sim_random *random)
{
    return exp(sim_uniform(random, log(min), log(max)));
}

static double draw_choice(const sim_pt_choice *pt, sim_random *random)
{
    if (pt->is_range)
        return draw_flat_in_log(pt->values[0], pt->values[1], random);
    return pt->values[pt->count > 1 ? (int)sim_uniform(random, 0, pt->count) : 0];
}

static sim_species draw_hadron(sim_random *random)
{
    const double percentile = sim_uniform(random, 0, 100);
    if (percentile < 82)
        return SIM_PION;
    return percentile < 94 ? SIM_KAON : SIM_PROTON;
}

static kinematics draw_direction(const sim_options *options, double pt, sim_random *random)
{
    const double eta = sim_uniform(random, options->eta_min, options->eta_max);
    return (kinematics){pt, eta, sim_uniform(random, -M_PI, M_PI)};
}

/* Collisions count from 0, and one without particles takes no number. */
static uint32_t next_collision(const sim_list *particles)
{
    return particles->count > 0 ? ((const sim_particle *)particles->items)[particles->count - 1].collision + 1 : 0;
}

static sim_particle particle_at(dvec vertex, kinematics k)
{
    const dvec direction = dvec_unit((dvec){cos(k.phi), sin(k.phi), sinh(k.eta)});
    return (sim_particle){.position = vertex, .direction = direction, .momentum = k.pt * cosh(k.eta)};
}

/* Its slopes spread by the divergence, or by `kick` over its momentum if that is less. It flies along the planes' axis
 * if `sense` is 1, and against it if -1. */
static sim_particle draw_forward(const sim_options *options, const sim_world *world, int sense, double kick,
                                 sim_random *random)
{
    const float *tilt = world->detector->beam.slope;
    const dvec axis = dvec_from_doubles(world->stack.axes[2]);
    const double momentum = draw_choice(&options->momentum, random);
    dvec line = dvec_step(axis, axis.z, (dvec){tilt[0], tilt[1], 0});
    for (int i = 0; i < 2; i++) {
        const double spread = fmin(options->divergence[i], kick / momentum);
        line = dvec_step(line, spread * sim_gaussian(random), dvec_from_doubles(world->stack.axes[i]));
    }
    return (sim_particle){.direction = dvec_scale(sense, dvec_unit(line)), .momentum = momentum};
}

/* Its line passes a point of the beam spot. It starts level with the spot's centre, or upstream of all planes. */
static sim_particle draw_beam_particle(const sim_options *options, const sim_world *world, sim_random *random)
{
    const trk_beam_spot *spot = &world->detector->beam;
    const dvec axis = dvec_from_doubles(world->stack.axes[2]), point = sim_collision_point(spot, random);
    sim_particle particle = draw_forward(options, world, options->reversed ? -1 : 1, INFINITY, random);
    double start = dvec_dot(dvec_from_floats(spot->position), axis);
    if (world->has_planes)
        start = options->reversed ? fmax(start, world->ends[1]) : fmin(start, world->ends[0]);
    const double path = (start - dvec_dot(point, axis)) / dvec_dot(particle.direction, axis);
    particle.position = dvec_step(point, path, particle.direction);
    return particle;
}

static sim_particle draw_spray_particle(const sim_options *options, const sim_world *world, dvec point,
                                        sim_random *random)
{
    const int sense = trk_flight_direction(&world->stack, &(trk_beam_config){.from_spot = 1});
    sim_particle particle = draw_forward(options, world, sense, spray_kick, random);
    particle.position = point;
    return particle;
}

static void emit(sim_particle particle, sim_species species, uint32_t collision, sim_random *random,
                 sim_list *particles)
{
    particle.charge = sim_uniform(random, 0, 1) < 0.5 ? -1 : 1;
    particle.species = species;
    particle.collision = collision;
    SIM_APPEND(particles, particle);
}

/* Where an unseen neutral parent decays, having flown in nearly its daughter's direction. */
static dvec draw_decay_point(dvec collision, kinematics daughter, sim_random *random)
{
    const double opening = fmin(0.1 / daughter.pt, 0.5);
    const double phi = daughter.phi + opening * sim_gaussian(random);
    const double eta = daughter.eta + opening * sim_gaussian(random);
    const double radius = 5 + 40 * sim_exponential(random);
    return dvec_step(collision, radius, (dvec){cos(phi), sin(phi), sinh(eta)});
}

static sim_particle draw_product(const sim_options *options, const sim_world *world, dvec point, sim_random *random)
{
    if (options->momentum.count > 0)
        return draw_spray_particle(options, world, point, random);
    const kinematics k = draw_direction(options, draw_soft_pt(random), random);
    const bool displaced = sim_uniform(random, 0, 1) < displaced_fraction;
    return particle_at(displaced ? draw_decay_point(point, k, random) : point, k);
}

static void collide(const sim_options *options, const sim_world *world, uint32_t count, sim_random *random,
                    sim_list *particles)
{
    const uint32_t collision = next_collision(particles);
    const dvec point = sim_collision_point(&world->detector->beam, random);
    for (uint32_t i = 0; i < count; i++) {
        const sim_particle particle = draw_product(options, world, point, random);
        emit(particle, draw_hadron(random), collision, random, particles);
    }
}

static sim_particle draw_shot(const sim_options *options, const sim_world *world, sim_random *random)
{
    if (options->momentum.count > 0)
        return draw_beam_particle(options, world, random);
    const dvec vertex = sim_collision_point(&world->detector->beam, random);
    return particle_at(vertex, draw_direction(options, draw_choice(&options->gun_pt, random), random));
}

static void fire_gun(const sim_options *options, const sim_world *world, sim_random *random, sim_list *particles)
{
    for (uint32_t i = 0; i < options->particles; i++)
        emit(draw_shot(options, world, random), options->gun, next_collision(particles), random, particles);
    for (size_t i = 0; i < particles->count && options->charge != 0; i++)
        ((sim_particle *)particles->items)[i].charge = options->charge;
}

/* Hadrons spread evenly over the cone, and evenly in log pT from 2 to 50 GeV. */
static void make_jet(const sim_options *options, const trk_beam_spot *beam, sim_random *random, sim_list *particles)
{
    const uint32_t collision = next_collision(particles);
    const dvec vertex = sim_collision_point(beam, random);
    const kinematics axis = draw_direction(options, 0, random);
    for (uint32_t i = 0; i < options->jet; i++) {
        const double distance = jet_radius * sqrt(sim_uniform(random, 0, 1));
        const double angle = sim_uniform(random, -M_PI, M_PI);
        const double pt = draw_flat_in_log(2, 50, random);
        const kinematics k = {pt, axis.eta + distance * cos(angle), axis.phi + distance * sin(angle)};
        emit(particle_at(vertex, k), draw_hadron(random), collision, random, particles);
    }
}

static double mean_multiplicity(const sim_options *options)
{
    return particles_per_unit_eta * (options->eta_max - options->eta_min);
}

double sim_mean_particle_count(const sim_options *options)
{
    return options->pileup * mean_multiplicity(options) + options->particles + options->jet;
}

void sim_generate(const sim_options *options, const sim_world *world, sim_random *random, sim_list *particles)
{
    if (options->gun != SIM_NO_SPECIES)
        fire_gun(options, world, random, particles);
    else
        collide(options, world, options->particles, random, particles);
    make_jet(options, &world->detector->beam, random, particles);
    const uint32_t collisions = sim_poisson(random, options->pileup);
    for (uint32_t i = 0; i < collisions; i++)
        collide(options, world, sim_poisson(random, mean_multiplicity(options)), random, particles);
}
