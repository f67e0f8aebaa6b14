// The front door: Statistics, the Gaussian Posterior and its predictions.
#pragma once

#include "pacbayes/regression/prediction.hpp"
