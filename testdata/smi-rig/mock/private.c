/* nvidia-smi asks for an undocumented table of function pointers and calls some
 * entries in place of the public functions. Entry 0 is the table's size. The
 * meanings below are what 470 to 555 were seen to do when called through this
 * library (SMI_RIG_TRACE=1); the numbers 213-215 and their entry size were first
 * published by NVIDIA's k8s-test-infra project. Another version may differ. */
enum {
    SLOT_PARSE_BUS_ID = 12,
    SLOT_LOG = 26,
    SLOT_CAN_MONITOR = 72,
    SLOT_LOCATION = 75,
    SLOT_BUS_ID = 81,
    SLOT_ENFORCED_LIMIT = 108,
    SLOT_PMON_SAMPLES = 145,
    SLOT_COMPUTE = 213,
    SLOT_MPS = 214,
    SLOT_GRAPHICS = 215,
    SLOTS = 512
};

/* A sample is a time and one block per engine (sm, mem, enc, dec; from 550 also
 * jpg, ofa), each naming one PID. pmon averages over all the samples, so a
 * process that has one sample out of n reports n times its share. */
typedef struct {
    u64 value;
    u32 pid;
    char rest[68];
} Engine;

static int pmon_samples(Line *g, u32 *count, char *out) {
    size_t stride = 8 + sizeof(Engine) * (atoi(RIG_DRIVER) >= 550 ? 6 : 4);
    ProcUtil u[100];
    u32 n = *count < 100 ? *count : 100;
    TRY(nvmlDeviceGetProcessUtilization(g, u, &n, 0));
    memset(out, 0, n * stride);
    for (u32 i = 0; i < n; i++, out += stride) {
        Engine *e = (Engine *)(out + 8);
        *(u64 *)out = u[i].at;
        e[0] = (Engine){u[i].sm * n, u[i].pid}, e[1] = (Engine){u[i].mem * n, u[i].pid};
    }
    *count = n;
    return OK;
}

__attribute__((used)) static int private_call(void *a, void *b, void *c, void *d, void *e,
                                              int slot) {
    if (slot != SLOT_LOG && getenv("SMI_RIG_TRACE"))
        fprintf(stderr, "smi-rig: private entry %d\n", slot);
    u32 index = (uintptr_t)a;
    ENTER;
    switch (slot) {
    case SLOT_BUS_ID: /* (index, buffer, size): names the GPU in error messages */
        if (index >= (u32)ngpu)
            return E_ARG;
        snprintf(b, (u32)(uintptr_t)c, "0000:%02X:00.0", bus_of(&gpus[index]));
        return OK;
    case SLOT_PARSE_BUS_ID: /* (text, &domain, &bus, &device, &function) */
        *(u32 *)b = *(u32 *)e = 0;
        if (sscanf(a, "%x:%x:%x.%x", (u32 *)b, (u32 *)c, (u32 *)d, (u32 *)e) >= 3)
            return OK;
        *(u32 *)b = 0;
        return sscanf(a, "%x:%x.%x", (u32 *)c, (u32 *)d, (u32 *)e) >= 2 ? OK : E_ARG;
    case SLOT_LOCATION: /* (index, &domain, &bus, &device) */
        if (index >= (u32)ngpu)
            return E_ARG;
        *(u32 *)b = *(u32 *)d = 0, *(u32 *)c = bus_of(&gpus[index]);
        return OK;
    case SLOT_CAN_MONITOR:
        TRY(check(a, "dmon"));
        *(u32 *)b = num(a, "dmon", 1);
        return OK;
    case SLOT_ENFORCED_LIMIT:
        return nvmlDeviceGetEnforcedPowerLimit(a, b);
    case SLOT_PMON_SAMPLES:
        return pmon_samples(a, d, e);
    case SLOT_COMPUTE:
    case SLOT_MPS:
    case SLOT_GRAPHICS: /* 32 bytes of numbers, then a 4096-byte name */
        return list(a, "CMG"[slot - SLOT_COMPUTE], b, c, 32 + 4096, 32);
    }
    return E_UNSUPPORTED;
}

/* One 16-byte thunk per entry: it passes its own number as the sixth argument. */
__asm__(".pushsection .text\n.balign 16\nrig_thunks:\n.set n, 0\n.rept 512\n"
        "movl $n, %r9d\njmp private_call\n.balign 16\n.set n, n + 1\n.endr\n.popsection");
extern char rig_thunks[] __attribute__((visibility("hidden")));

int nvmlInternalGetExportTable(const void **out, const void *id) {
    static uintptr_t table[SLOTS] = {sizeof table};
    for (int i = 1; i < SLOTS; i++)
        table[i] = (uintptr_t)rig_thunks + 16 * i;
    *out = table;
    return OK;
}
