#include "hooks/shell/analysis.h"
