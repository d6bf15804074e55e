#pragma once
#include "gpu/batch.h"
#include "gpu/fit/fitted.h"
void given_keep(const trk_batch *batch, const given_input *given, const trk_fitted *fitted);
