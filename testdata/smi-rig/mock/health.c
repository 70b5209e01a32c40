/* Memory errors and their repair. A card has these only if its scenario line names them. */

static int has(const Line *g, const char *key) {
    return str(g, key, NULL) != NULL;
}

int nvmlDeviceGetTotalEccErrors(Line *g, u32 uncorrected, u32 lifetime, u64 *count) {
    DEV("ecc_uncorrected");
    if (!has(g, "ecc_uncorrected") && !has(g, "ecc_corrected") && !has(g, "ecc_lifetime"))
        return E_UNSUPPORTED;
    *count = num(g, uncorrected ? "ecc_uncorrected" : "ecc_corrected", 0);
    if (uncorrected && lifetime)
        *count += num(g, "ecc_lifetime", 0);
    return OK;
}

int nvmlDeviceGetRemappedRows(Line *g, u32 *corrected, u32 *uncorrected, u32 *pending,
                              u32 *failed) {
    DEV("remap_failed");
    if (!has(g, "remap_failed") && !has(g, "remap_pending"))
        return E_UNSUPPORTED;
    *pending = num(g, "remap_pending", 0);
    *failed = num(g, "remap_failed", 0);
    *corrected = 0;
    *uncorrected = *pending + *failed;
    return OK;
}

int nvmlDeviceGetRetiredPagesPendingStatus(Line *g, u32 *pending) {
    DEV("retire_pending");
    *pending = num(g, "retire_pending", 0);
    return has(g, "retire_pending") ? OK : E_UNSUPPORTED;
}

/* The state is 1 for not started, 2 for in progress and 3 for completed. */
static int fabric(Line *g, u32 *status, unsigned char *state) {
    DEV("fabric");
    *status = num(g, "fabric_status", OK);
    *state = num(g, "fabric", 0);
    return has(g, "fabric") ? OK : E_UNSUPPORTED;
}

typedef struct {
    unsigned char cluster[16];
    u32 status, clique;
    unsigned char state;
} Fabric;

typedef struct {
    u32 version;
    Fabric fabric;
} VersionedFabric;

int nvmlDeviceGetGpuFabricInfo(Line *g, Fabric *f) {
    return fabric(g, &f->status, &f->state);
}

int nvmlDeviceGetGpuFabricInfoV(Line *g, VersionedFabric *v) {
    return nvmlDeviceGetGpuFabricInfo(g, &v->fabric);
}
