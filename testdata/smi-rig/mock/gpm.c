/* GPU performance monitoring: the counters behind dmon --gpm-metrics. */

typedef struct {
    u32 id, rc;
    double value;
    const char *shortname, *longname, *unit;
} Metric;

typedef struct {
    u32 version, n;
    Line **first, **second;
    Metric m[];
} MetricsGet;

int nvmlGpmQueryDeviceSupport(Line *g, u32 v[2]) {
    DEV("gpm");
    v[1] = num(g, "gpm", 1);
    return OK;
}

int nvmlGpmSampleAlloc(Line ***s) {
    *s = calloc(1, sizeof **s);
    return OK;
}

int nvmlGpmSampleFree(Line **s) {
    free(s);
    return OK;
}

int nvmlGpmSampleGet(Line *g, Line **s) {
    DEV("gpm_sample");
    if (!num(g, "gpm", 1))
        return E_UNSUPPORTED;
    *s = g;
    return OK;
}

/* dmon prints these as column names. They are the words the real library carries. */
static const char *metric_name(u32 id) {
    static const char *low[] = {0,        "gract",         "smutil",       "smocc", "intutil",
                                "mmaact", "dfmat",         "hmmat",        0,       "immat",
                                "dram",   "fp64",          "fp32",         "fp16",  [20] = "pcitx",
                                "pcirx",  [50] = "nvofa0", [60] = "nvlrx", "nvltx"};
    static char made[98][12];
    if (id >= 30 && id <= 37)
        sprintf(made[id], "nvdec%u", id - 30);
    else if (id >= 40 && id <= 47)
        sprintf(made[id], "nvjpg%u", id - 40);
    else if (id >= 62 && id <= 97)
        sprintf(made[id], "nvl%u%cx", (id - 62) / 2, id % 2 ? 't' : 'r');
    else
        return id < 62 ? low[id] : NULL;
    return made[id];
}

/* dmon also calls this with samples it has not filled, to learn names and units.
 * Answering "success, every metric failed" reproduces a published real capture. */
int nvmlGpmMetricsGet(MetricsGet *q) {
    ENTER;
    if (!q->first || !q->second)
        return E_ARG;
    TRY(fails(&sys, "gpm_get"));
    Line *g = *q->first ? *q->second : NULL;
    for (Metric *m = q->m; m < q->m + q->n; m++) {
        const char *name = metric_name(m->id),
                   *unit = m->id == 20 || m->id == 21 || m->id >= 60 ? "MiB/s" : "%";
        char key[24];
        snprintf(key, sizeof key, "gpm.%u", m->id);
        if (!name)
            m->rc = E_UNSUPPORTED;
        else
            *m = (Metric){m->id, g ? check(g, key) : E_ARG, g ? num(g, key, 0) : 0, name, name,
                          unit};
    }
    return OK;
}
