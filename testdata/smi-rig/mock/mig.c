/* MIG instances. */

int nvmlDeviceIsMigDeviceHandle(Line *g, u32 *is) {
    *is = g >= migs;
    return OK;
}

int nvmlDeviceGetMaxMigDeviceCount(Line *g, u32 *n) {
    ENTER;
    *n = num(g, "mig", 0) ? 7 : 0;
    return OK;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Line *g, u32 index, Line **out) {
    DEV("mig");
    for (Line *m = migs; m < migs + nmig; m++)
        if (num(m, "gpu", 0) == g - gpus && !index--)
            return *out = m, OK;
    return E_NOTFOUND;
}

int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(Line *g, Line **out) {
    DEV("gpu");
    *out = gpus + (int)num(g, "gpu", 0);
    return OK;
}

int nvmlDeviceGetGpuInstanceId(Line *g, u32 *v) {
    DEV("gi");
    *v = num(g, "gi", 0);
    return g < migs ? E_UNSUPPORTED : OK;
}

int nvmlDeviceGetComputeInstanceId(Line *g, u32 *v) {
    DEV("ci");
    *v = num(g, "ci", 0);
    return g < migs ? E_UNSUPPORTED : OK;
}

int nvmlDeviceGetAttributes_v2(Line *g,
                               u32 v[10]) { /* SMs, five engine counts, two slice counts, MiB */
    DEV("attributes");
    memcpy(v, (u32[10]){16, 1, 0, 1, 1, 0, 1, 1, num(g, "mem", 81559)}, sizeof(u32[10]));
    return g < migs ? E_UNSUPPORTED : OK;
}

int nvmlDeviceGetMigMode(Line *g, u32 *cur, u32 *pending) {
    DEV("mig");
    *cur = *pending = num(g, "mig", 0);
    return OK;
}
