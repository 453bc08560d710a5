#include "graph/size.h"
