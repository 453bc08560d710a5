#include "ops/graph/graph.h"
