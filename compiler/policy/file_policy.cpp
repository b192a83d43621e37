#include "compiler/policy/file_policy.h"
