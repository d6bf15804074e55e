/* tools/sim/species.h: the kinds of charged particle that the simulator knows. */
#pragma once

#include <stdint.h>

typedef enum { SIM_NO_SPECIES, SIM_ELECTRON, SIM_MUON, SIM_PION, SIM_KAON, SIM_PROTON, SIM_SPECIES_END } sim_species;

#define SIM_SPECIES_NAMES "electron, muon, pion, kaon, proton"

/* SIM_NO_SPECIES if there is none of that name. */
sim_species sim_species_named(const char *name);

double sim_species_mass(sim_species species);
int32_t sim_species_pdg(sim_species species, double charge);
