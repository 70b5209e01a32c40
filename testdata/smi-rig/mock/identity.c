/* Finding a card, and what it is called. */

typedef struct {
    char legacy[16];
    u32 domain, bus, device, id, subid;
    char busid[32];
} Pci;

typedef struct {
    u32 version, domain, bus, device, id, subid, cls, subcls;
    char busid[32];
} PciExt;

static u32 bus_of(Line *g) {
    return num(g, "bus", 0x10 + (g - gpus));
}

static int uuid_of(Line *g, char *b, u32 n) {
    char def[48];
    int i = g - gpus;
    snprintf(def, sizeof def, "%s-%08x-1111-2222-3333-%012x", g < migs ? "GPU" : "MIG",
             0xa0000000 + i, i);
    return put(b, n, str(g, "uuid", def));
}

int nvmlDeviceGetCount_v2(u32 *n) {
    ENTER;
    *n = ngpu;
    return OK;
}

ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);

int nvmlDeviceGetHandleByIndex_v2(u32 i, Line **out) {
    ENTER;
    if (i >= (u32)ngpu)
        return E_ARG;
    TRY(fails(&gpus[i], "handle"));
    *out = &gpus[i];
    return OK;
}

ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);

int nvmlDeviceGetHandleByUUID(const char *uuid, Line **out) {
    ENTER;
    char b[96];
    for (int i = 0; i < ngpu; i++)
        if (!uuid_of(&gpus[i], b, sizeof b) && !strcmp(b, uuid))
            return nvmlDeviceGetHandleByIndex_v2(i, out);
    return E_NOTFOUND;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *id, Line **out) {
    ENTER;
    u32 dom, bus, dev;
    if (sscanf(id, "%x:%x:%x", &dom, &bus, &dev) != 3 && sscanf(id, "%x:%x", &bus, &dev) != 2)
        return E_ARG;
    for (int i = 0; i < ngpu; i++)
        if (bus_of(&gpus[i]) == bus)
            return nvmlDeviceGetHandleByIndex_v2(i, out);
    return E_NOTFOUND;
}

ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);

int nvmlDeviceGetHandleBySerial(const char *serial, Line **out) {
    return E_NOTFOUND;
}

int nvmlDeviceGetIndex(Line *g, u32 *i) { /* a MIG device counts within its GPU */
    ENTER;
    *i = g < migs ? g - gpus : 0;
    for (Line *m = migs; m < g; m++)
        *i += num(m, "gpu", 0) == num(g, "gpu", 0);
    return OK;
}

int nvmlDeviceGetMinorNumber(Line *g, u32 *v) {
    DEV("minor");
    *v = num(g, "minor", g - gpus);
    return OK;
}

int nvmlDeviceGetName(Line *g, char *b, u32 n) {
    DEV("name");
    return put(b, n, str(g, "name", "NVIDIA H100 80GB HBM3"));
}

int nvmlDeviceGetUUID(Line *g, char *b, u32 n) {
    DEV("uuid");
    return uuid_of(g, b, n);
}

int nvmlDeviceGetPciInfo_v3(Line *g, Pci *p) {
    ENTER;
    *p = (Pci){.bus = bus_of(g), .id = 0x233010de, .subid = 0x16c110de};
    snprintf(p->legacy, sizeof p->legacy, "0000:%02X:00.0", p->bus & 255);
    snprintf(p->busid, sizeof p->busid, "00000000:%02X:00.0", p->bus & 255);
    return OK;
}

int nvmlDeviceGetPciInfoExt(Line *g, PciExt *e) {
    Pci p;
    TRY(nvmlDeviceGetPciInfo_v3(g, &p));
    *e = (PciExt){e->version, 0, p.bus, 0, p.id, p.subid, 3, 2};
    return put(e->busid, sizeof e->busid, p.busid);
}

int nvmlDeviceGetCudaComputeCapability(Line *g, int *major, int *minor) {
    DEV("cc");
    int cc = num(g, "cc", 9.0) * 10 + 0.5;
    *major = cc / 10, *minor = cc % 10;
    return OK;
}
