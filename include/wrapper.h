#include <stdint.h>
#include <slurm/spank.h>
