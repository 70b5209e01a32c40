/* A small stand-in for libnvidia-ml.so.1, enough to drive NVIDIA's real
 * nvidia-smi (and pynvml) on a machine with no GPU. Linux x86-64 only.
 *
 * $SMI_RIG_SCENARIO names a text file (see README.md). It is read again
 * whenever it changes. $SMI_RIG_TRACE=1 logs private-table calls and calls
 * that fall through to the "not supported" stubs made by setup.sh.
 *
 * Function names, return codes and struct layouts follow the public NVML API
 * reference. The private table is described where it is implemented.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

typedef unsigned int u32;
typedef unsigned long long u64;

enum {
    OK = 0,
    E_ARG = 2,
    E_UNSUPPORTED = 3,
    E_PERM = 4,
    E_NOTFOUND = 6,
    E_SIZE = 7,
    E_NODRIVER = 9,
    E_TIMEOUT = 10,
    E_LOST = 15,
    E_MISMATCH = 18,
    E_UNKNOWN = 999
};

enum {
    MAXGPU = 64,
    MAXPROC = 4096,
    MAXKV = 192
};

#define MIB (1ULL << 20)
#define NONE 0xFFFFFFFFu
#ifndef RIG_DRIVER
#define RIG_DRIVER "535.261.03"
#endif

/* One translation unit, so that the library exports nothing but NVML's names.
 * Each part uses those before it. */
#include "mock/scenario.c"
#include "mock/system.c"
#include "mock/identity.c"
#include "mock/mig.c"
#include "mock/readings.c"
#include "mock/fields.c"
#include "mock/health.c"
#include "mock/gpm.c"
#include "mock/processes.c"
#include "mock/private.c"
