/* Memory, utilisation, power, clocks and temperatures. */

#define READING(fn, type, key, def, scale)                                                         \
    int fn(Line *g, type *v) {                                                                     \
        DEV(key);                                                                                  \
        *v = num(g, key, def) * scale;                                                             \
        return OK;                                                                                 \
    }
READING(nvmlDeviceGetComputeMode, u32, "compute_mode", 0, 1)
READING(nvmlDeviceGetPersistenceMode, u32, "persistence", 1, 1)
READING(nvmlDeviceGetDisplayActive, u32, "display", 0, 1)
READING(nvmlDeviceGetDisplayMode, u32, "display", 0, 1)
READING(nvmlDeviceGetVirtualizationMode, u32, "virtualization", 0, 1)
READING(nvmlDeviceGetPerformanceState, u32, "pstate", 0, 1)
READING(nvmlDeviceGetPowerState, u32, "pstate", 0, 1)
READING(nvmlDeviceGetPowerUsage, u32, "power", 70, 1000)
READING(nvmlDeviceGetPowerManagementMode, u32, "power_management", 1, 1)
READING(nvmlDeviceGetPowerManagementLimit, u32, "power_limit", 700, 1000)
READING(nvmlDeviceGetPowerManagementDefaultLimit, u32, "power_limit", 700, 1000)
READING(nvmlDeviceGetEnforcedPowerLimit, u32, "power_limit", 700, 1000)
READING(nvmlDeviceGetCurrentClocksThrottleReasons, u64, "reasons", 0, 1)
READING(nvmlDeviceGetCurrentClocksEventReasons, u64, "reasons", 0, 1)
READING(nvmlDeviceGetSupportedClocksThrottleReasons, u64, "reasons_supported", 0x1ff, 1)
READING(nvmlDeviceGetSupportedClocksEventReasons, u64, "reasons_supported", 0x1ff, 1)

int nvmlDeviceGetFanSpeed(Line *g, u32 *v) {
    DEV("fan");
    *v = num(g, "fan", 0);
    return str(g, "fan", NULL) ? OK : E_UNSUPPORTED;
}

int nvmlDeviceGetTemperature(Line *g, u32 sensor, u32 *v) {
    DEV("temp");
    *v = num(g, "temp", 35);
    return OK;
}

int nvmlDeviceGetPcieThroughput(Line *g, u32 rx, u32 *kb) {
    DEV("pcie");
    *kb = num(g, rx ? "pcie_rx" : "pcie_tx", 0);
    return OK;
}

int nvmlDeviceGetClockInfo(Line *g, u32 kind, u32 *v) { /* kind 2 is memory */
    DEV(kind == 2 ? "mem_clock" : "clock");
    *v = kind == 2 ? num(g, "mem_clock", 2619) : num(g, "clock", 1980);
    return OK;
}

int nvmlDeviceGetMaxClockInfo(Line *g, u32 kind, u32 *v) {
    DEV("max_clock");
    *v = kind == 2 ? num(g, "mem_clock", 2619) : num(g, "max_clock", 1980);
    return OK;
}

int nvmlDeviceGetUtilizationRates(Line *g, u32 v[2]) {
    DEV("util");
    usleep(num(g, "delay_ms", 0) * 1000);
    v[0] = num(g, "util", 0), v[1] = num(g, "mem_util", 0);
    return OK;
}

int nvmlDeviceGetEncoderUtilization(Line *g, u32 *v, u32 *period) {
    DEV("codec");
    *v = 0, *period = 1000000;
    return OK;
}

ALIAS(nvmlDeviceGetDecoderUtilization, nvmlDeviceGetEncoderUtilization);
ALIAS(nvmlDeviceGetJpgUtilization, nvmlDeviceGetEncoderUtilization);
ALIAS(nvmlDeviceGetOfaUtilization, nvmlDeviceGetEncoderUtilization);

typedef struct {
    u32 version;
    u64 total, reserved, free, used;
} Mem2;

int nvmlDeviceGetMemoryInfo_v2(Line *g, Mem2 *m) {
    DEV("mem");
    m->total = num(g, "mem", 81559) * MIB;
    m->reserved = num(g, "reserved", 0) * MIB;
    m->used = num(g, "used", 0) * MIB;
    for (int i = 0; i < nproc; i++)
        if (present(procs[i], g) && mem_of(procs[i]) != ~0ULL)
            m->used += mem_of(procs[i]);
    m->free = m->total > m->reserved + m->used ? m->total - m->reserved - m->used : 0;
    return OK;
}

int nvmlDeviceGetMemoryInfo(Line *g, u64 v[3]) { /* v1 counts reserved as used */
    Mem2 m;
    TRY(nvmlDeviceGetMemoryInfo_v2(g, &m));
    v[0] = m.total, v[1] = m.free, v[2] = m.used + m.reserved;
    return OK;
}

int nvmlDeviceGetBAR1MemoryInfo(Line *g, u64 v[3]) {
    DEV("bar1");
    v[0] = v[1] = num(g, "bar1", 256) * MIB, v[2] = 0;
    return OK;
}
