/* The process lists. */

/* Every form of the list starts with these fields; stride says how long an entry is. */
typedef struct {
    u32 pid;
    u64 mem;
    u32 gi, ci;
} Proc;

static int list(Line *g, char type, u32 *count, char *out, size_t stride, size_t name_at) {
    DEV("procs");
    u32 n = 0, room = out ? *count : 0;
    for (int i = 0; i < nproc; i++) {
        Line *p = procs[i];
        if (!is_type(p, type) || !present(p, g) || n++ >= room)
            continue;
        char *at = out + (n - 1) * stride;
        Proc e = {pid_of(p), mem_of(p), num(p, "gi", NONE), num(p, "ci", NONE)};
        memset(at, 0, stride);
        memcpy(at, &e, stride < sizeof e ? stride : sizeof e);
        if (name_at)
            nvmlSystemGetProcessName(e.pid, at + name_at, stride - name_at);
    }
    *count = n;
    return n > room ? E_SIZE : OK;
}

#define LISTS(kind, type)                                                                          \
    int nvmlDeviceGet##kind##RunningProcesses(Line *g, u32 *n, char *o) {                          \
        return list(g, type, n, o, 16, 0);                                                         \
    }                                                                                              \
    int nvmlDeviceGet##kind##RunningProcesses_v2(Line *g, u32 *n, char *o) {                       \
        return list(g, type, n, o, 24, 0);                                                         \
    }                                                                                              \
    int nvmlDeviceGet##kind##RunningProcesses_v3(Line *g, u32 *n, char *o) {                       \
        return list(g, type, n, o, 24, 0);                                                         \
    }
LISTS(Compute, 'C')
LISTS(Graphics, 'G')
LISTS(MPSCompute, 'M')

/* nvitop picks the 24-byte entry layout only if this name exists. */
int nvmlDeviceGetRunningProcessDetailList(Line *g, void *out) {
    return E_UNSUPPORTED;
}

typedef struct {
    u32 pid;
    u64 at;
    u32 sm, mem, enc, dec;
} ProcUtil;

int nvmlDeviceGetProcessUtilization(Line *g, ProcUtil *out, u32 *count, u64 since) {
    DEV("proc_util");
    u32 n = 0, room = out ? *count : 0;
    for (int i = 0; i < nproc; i++) {
        Line *p = procs[i];
        if (str(p, "sm", NULL) && present(p, g) && n++ < room)
            out[n - 1] =
                (ProcUtil){pid_of(p), now_us(), num(p, "sm", 0), num(p, "mem_util", 0), 0, 0};
    }
    *count = n;
    return !n ? E_NOTFOUND : n > room ? E_SIZE : OK;
}
