/* Reads the scenario file, and gives the helpers that every entry point uses. */

typedef struct {
    int n;
    char *kv[MAXKV];
} Line; /* each entry is "key=value" */

static Line sys, gpus[2 * MAXGPU], *const migs = gpus + MAXGPU, *procs[MAXPROC];
static int ngpu, nmig, nproc;
static char *text;
static struct stat seen;
static pthread_mutex_t mu = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

static const char *str(const Line *l, const char *key, const char *def) {
    size_t k = strlen(key);
    for (int i = l->n - 1; i >= 0; i--)
        if (!strncmp(l->kv[i], key, k) && l->kv[i][k] == '=')
            return l->kv[i] + k + 1;
    return def;
}

static double num(const Line *l, const char *key, double def) {
    const char *s = str(l, key, NULL);
    return s && *s != '!' ? strtod(s, NULL) : def;
}

/* A value written "!word" or "!number" makes the call that reads it fail. */
static int fails(const Line *l, const char *key) {
    static const struct {
        const char *w;
        int rc;
    } t[] = {{"unsupported", E_UNSUPPORTED}, {"permission", E_PERM}, {"notfound", E_NOTFOUND},
             {"nodriver", E_NODRIVER},       {"timeout", E_TIMEOUT}, {"lost", E_LOST},
             {"mismatch", E_MISMATCH},       {"unknown", E_UNKNOWN}};

    const char *s = str(l, key, "");
    if (*s++ != '!')
        return OK;
    for (size_t i = 0; i < sizeof t / sizeof *t; i++)
        if (!strcmp(s, t[i].w))
            return t[i].rc;
    return atoi(s) ? atoi(s) : E_UNKNOWN;
}

/* Cuts the next word out of *p in place: "..." groups, \n \t \" \\ escape. */
static char *word(char **p) {
    char *r = *p + strspn(*p, " \t\r"), *start = r, *w = r;
    if (!*r || *r == '#')
        return NULL;
    for (int quoted = 0; *r && (quoted || !strchr(" \t\r", *r)); r++) {
        if (*r == '"')
            quoted = !quoted;
        else if (*r == '\\' && r[1])
            r++, *w++ = *r == 'n' ? '\n' : *r == 't' ? '\t' : *r;
        else
            *w++ = *r;
    }
    *p = *r ? r + 1 : r;
    *w = 0;
    return start;
}

static void reload(void) {
    const char *path = getenv("SMI_RIG_SCENARIO");
    struct stat st;
    if (!path || stat(path, &st)) {
        if (!text)
            sys = (Line){1, {"init=!nodriver"}};
        return;
    }
    if (text && st.st_ino == seen.st_ino && st.st_size == seen.st_size &&
        !memcmp(&st.st_ctim, &seen.st_ctim, sizeof st.st_ctim))
        return;
    FILE *f = fopen(path, "re");
    if (!f)
        return;
    seen = st;
    free(text);
    text = calloc(1, st.st_size + 1);
    text[fread(text, 1, st.st_size, f)] = 0;
    fclose(f);
    while (nproc)
        free(procs[--nproc]);
    ngpu = nmig = sys.n = 0;
    for (char *rest = text, *s, *w; (s = strsep(&rest, "\n"));) {
        Line *l;
        if (!(w = word(&s)))
            continue;
        if (!strcmp(w, "system"))
            l = &sys;
        else if (!strcmp(w, "gpu") && ngpu < MAXGPU)
            l = &gpus[ngpu++], l->n = 0;
        else if (!strcmp(w, "mig") && nmig < MAXGPU)
            l = &migs[nmig++], l->n = 0;
        else if (!strcmp(w, "proc") && nproc < MAXPROC)
            l = procs[nproc++] = calloc(1, sizeof *l);
        else {
            fprintf(stderr, "smi-rig: ignoring scenario line \"%s ...\"\n", w);
            continue;
        }
        while (l->n < MAXKV && (w = word(&s)))
            l->kv[l->n++] = w;
    }
}

static void unlock(int *unused) {
    (void)unused;
    pthread_mutex_unlock(&mu);
}

#define ENTER                                                                                      \
    pthread_mutex_lock(&mu);                                                                       \
    int held __attribute__((cleanup(unlock), unused)) = 0;                                         \
    reload()
#define TRY(x)                                                                                     \
    do {                                                                                           \
        int rc_ = (x);                                                                             \
        if (rc_)                                                                                   \
            return rc_;                                                                            \
    } while (0)

/* A device handle is the address of its slot in gpus[] or migs[]. */
static int check(Line *g, const char *key) {
    if (g < gpus || g >= migs + MAXGPU)
        return E_ARG;
    if (g >= (g < migs ? gpus + ngpu : migs + nmig))
        return E_LOST;
    TRY(fails(g, "all"));
    return fails(g, key);
}

#define DEV(key)                                                                                   \
    ENTER;                                                                                         \
    TRY(check(g, key))

static size_t slurp(u32 pid, const char *name, char *buf, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%u/%s", pid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t n = fd < 0 ? 0 : read(fd, buf, size - 1);
    if (fd >= 0)
        close(fd);
    buf[n = n < 0 ? 0 : n] = 0;
    return n;
}

static u32 pid_of(const Line *p) {
    return num(p, "pid", 0);
}

/* A process holds its memory while its PID exists and is not a zombie. */
static int present(const Line *p, const Line *g) {
    char buf[512], *s;
    if (num(p, "gpu", 0) != (g < migs ? g - gpus : num(g, "gpu", 0)))
        return 0;
    if (g >= migs && num(p, "gi", -1) != num(g, "gi", 0))
        return 0;
    if (num(p, "ghost", 0))
        return 1;
    return slurp(pid_of(p), "stat", buf, sizeof buf) && (s = strrchr(buf, ')')) &&
           !strchr("ZX", s[2]);
}

static int is_type(const Line *p, char type) {
    return !!strchr(str(p, "type", "C"), type);
}

static u64 mem_of(const Line *p) {
    return strcmp(str(p, "mem", ""), "N/A") ? (u64)(num(p, "mem", 0) * MIB) : ~0ULL;
}

static int put(char *dst, u32 size, const char *s) {
    return (u32)snprintf(dst, size, "%s", s) < size ? OK : E_SIZE;
}

static u64 now_us(void) {
    struct timeval tv;
    gettimeofday(&tv, NULL);
    return tv.tv_sec * 1000000ULL + tv.tv_usec;
}

int rig_unsupported(const char *name) {
    if (getenv("SMI_RIG_TRACE"))
        fprintf(stderr, "smi-rig: stub %s\n", name);
    return E_UNSUPPORTED;
}

#define ALIAS(name, target) __typeof__(target) name __attribute__((alias(#target)))
