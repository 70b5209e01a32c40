/* Start-up, versions, process names and events. */

int nvmlInit_v2(void) {
    ENTER;
    usleep(num(&sys, "init_delay_ms", 0) * 1000);
    return fails(&sys, "init");
}

ALIAS(nvmlInit, nvmlInit_v2);

int nvmlInitWithFlags(u32 flags) {
    return nvmlInit_v2();
}

int nvmlShutdown(void) {
    return OK;
}

/* What the real library (535, 550) answers for the same codes. */
const char *nvmlErrorString(int rc) {
    static const char *t[] = {"Success",
                              "Uninitialized",
                              "Invalid Argument",
                              "Not Supported",
                              "Insufficient Permissions",
                              "Already Initialized",
                              "Not Found",
                              "Insufficient Size",
                              "Insufficient External Power",
                              "Driver Not Loaded",
                              "Timeout",
                              "Interrupt Request Issue",
                              "NVML Shared Library Not Found",
                              "Function Not Found",
                              "Corrupted infoROM",
                              "GPU is lost",
                              "GPU requires reset",
                              "GPU access blocked by the operating system",
                              "Driver/library version mismatch"};
    return rc >= 0 && rc <= E_MISMATCH ? t[rc] : "Unknown Error";
}

int nvmlSystemGetDriverVersion(char *b, u32 n) {
    ENTER;
    return put(b, n, str(&sys, "driver", RIG_DRIVER));
}

int nvmlSystemGetNVMLVersion(char *b, u32 n) {
    return put(b, n, "12." RIG_DRIVER);
}

int nvmlSystemGetCudaDriverVersion(int *v) {
    ENTER;
    *v = num(&sys, "cuda", 12020);
    return OK;
}

ALIAS(nvmlSystemGetCudaDriverVersion_v2, nvmlSystemGetCudaDriverVersion);

int nvmlSystemGetProcessName(u32 pid, char *b, u32 n) {
    ENTER;
    for (int i = 0; i < nproc; i++)
        if (pid_of(procs[i]) == pid && str(procs[i], "name", NULL)) {
            TRY(fails(procs[i], "name"));
            put(b, n, str(procs[i], "name", ""));
            return OK;
        }
    return slurp(pid, "cmdline", b, n) ? OK : E_NOTFOUND; /* argv[0] */
}

int nvmlUnitGetCount(u32 *n) {
    *n = 0;
    return OK;
}

int nvmlGetExcludedDeviceCount(u32 *n) {
    *n = 0;
    return OK;
}

int nvmlEventSetCreate(void **set) {
    *set = &sys;
    return OK;
}

int nvmlEventSetFree(void *set) {
    return OK;
}

/* "-l" sleeps here. A GPU's xid=N is delivered once per process. */
typedef struct {
    Line *device;
    u64 type, data;
    u32 gi, ci;
} Event;

static int next_xid(Event *e) {
    static u64 sent[MAXGPU];
    ENTER;
    for (int i = 0; i < ngpu; i++) {
        u64 xid = num(&gpus[i], "xid", 0);
        if (xid && xid != sent[i])
            return *e = (Event){&gpus[i], 8, sent[i] = xid, NONE, NONE}, 1;
    }
    return 0;
}

int nvmlEventSetWait_v2(void *set, Event *e, u32 ms) {
    if (next_xid(e))
        return OK;
    usleep(ms * 1000);
    return E_TIMEOUT;
}

ALIAS(nvmlEventSetWait, nvmlEventSetWait_v2);

int nvmlDeviceGetSupportedEventTypes(Line *g, u64 *mask) {
    DEV("events");
    *mask = 8;
    return OK;
}

int nvmlDeviceRegisterEvents(Line *g, u64 mask, void *set) {
    DEV("events");
    return OK;
}
