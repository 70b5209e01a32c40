/* The readings that nvidia-smi asks for by field id. */

typedef struct {
    u32 id, scope;
    long long at, latency;
    u32 type, rc;
    u64 value;
} Field;

/* A field without a default is unsupported unless the scenario gives it. */
#define NO_DEFAULT (-1)

static const struct {
    u32 first_id, last_id;
    const char *key;
    double def, scale;
} field_keys[] = {{82, 82, "mem_temp", 40, 1},
                  {185, 186, "power", 70, 1000},
                  {189, 192, "power_limit", 700, 1000},
                  {226, 226, "reset_required", NO_DEFAULT, 1},
                  {227, 227, "drain_and_reset", NO_DEFAULT, 1}};

static int read_field(Line *g, u32 id, u64 *value) {
    for (size_t i = 0; i < sizeof field_keys / sizeof *field_keys; i++) {
        if (id < field_keys[i].first_id || id > field_keys[i].last_id)
            continue;
        TRY(fails(g, field_keys[i].key));
        double v = num(g, field_keys[i].key, field_keys[i].def);
        if (v == NO_DEFAULT)
            return E_UNSUPPORTED;
        *value = v * field_keys[i].scale;
        return OK;
    }
    if (getenv("SMI_RIG_TRACE"))
        fprintf(stderr, "smi-rig: unsupported field %u\n", id);
    return E_UNSUPPORTED;
}

int nvmlDeviceGetFieldValues(Line *g, int n, Field *f) {
    DEV("fields");
    for (; n-- > 0; f++) {
        *f = (Field){.id = f->id, .scope = f->scope, .at = now_us(), .type = 1};
        f->rc = f->scope ? E_UNSUPPORTED : read_field(g, f->id, &f->value);
    }
    return OK;
}
