// A stand-in for the CUDA and HIP runtimes, which prints each call that
// registers device code. Addresses are printed as the symbols that they name.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct wrapper {
  int32_t magic, version;
  const unsigned char *fatbin;
  void *unused;
};

static void *handles[1024];
static int registered;

static const char *name_of(const void *address) {
  Dl_info info;
  return address && dladdr(address, &info) && info.dli_saddr == address ? info.dli_sname : "?";
}

static long number_of(void **handle) { return handle - handles; }

static uint64_t u64(const unsigned char *at) {
  uint64_t value;
  memcpy(&value, at, sizeof value);
  return value;
}

static uint32_t checksum(const unsigned char *bytes, uint64_t size) {
  uint32_t sum = 0;
  while (size--) sum = sum * 31 + *bytes++;
  return sum;
}

// Reads every payload, as a runtime would.
static void print_fatbin(const unsigned char *fatbin) {
  if (memcmp(fatbin, "__CLANG_OFFLOAD_BUNDLE__", 24) == 0) {
    const unsigned char *row = fatbin + 32;
    for (uint64_t count = u64(fatbin + 24); count--; row += 24 + u64(row + 16))
      if (u64(row + 8))
        printf("  image %.*s %08x\n", (int)u64(row + 16), row + 24, checksum(fatbin + u64(row), u64(row + 8)));
  } else if (memcmp(fatbin, "\x50\xed\x55\xba", 4) == 0) {
    for (const unsigned char *entry = fatbin + 16; entry < fatbin + 16 + u64(fatbin + 8);) {
      uint64_t size = (uint32_t)u64(entry + 4) + u64(entry + 8);
      printf("  image sm_%u %08x\n", (uint32_t)u64(entry + 28), checksum(entry, size));
      entry += size;
    }
  } else {
    printf("  starts with %.4s\n", fatbin);
  }
}

#define RUNTIME(x)                                                                                                \
  void **__##x##RegisterFatBinary(const struct wrapper *w) {                                                      \
    printf(#x " fatbin %d: magic %x version %d %p\n", registered, w->magic, w->version, w->unused);               \
    if (getenv("RECORD_ALIGNMENT")) printf("  page offset %d\n", (int)((uintptr_t)w->fatbin % 4096));             \
    print_fatbin(w->fatbin);                                                                                      \
    return &handles[registered++];                                                                                \
  }                                                                                                               \
  void __##x##RegisterFatBinaryEnd(void **h) { printf(#x " end %ld\n", number_of(h)); }                           \
  void __##x##UnregisterFatBinary(void **h) { printf(#x " unregister %ld\n", number_of(h)); }                     \
  int __##x##RegisterFunction(void **h, void *host, char *device, char *name, int limit, void *a, void *b,        \
                              void *c, void *d, void *e) {                                                        \
    printf(#x " kernel %ld %s %s %s %d %p %p %p %p %p\n", number_of(h), name_of(host), device, name, limit, a, b, \
           c, d, e);                                                                                              \
    return 0;                                                                                                     \
  }                                                                                                               \
  void __##x##RegisterVar(void **h, void *host, char *device, char *name, int external, size_t size,              \
                          int constant, int global) {                                                             \
    printf(#x " variable %ld %s %s %s extern=%d size=%zu constant=%d %d\n", number_of(h), name_of(host), device,  \
           name, external, size, constant, global);                                                               \
  }                                                                                                               \
  void __##x##RegisterManagedVar(void **h, void **pointer, void *initial, char *name, size_t size, int align) {   \
    printf(#x " managed %ld %s %s %s size=%zu align=%d\n", number_of(h), name_of(pointer), name_of(initial),      \
           name, size, align);                                                                                    \
  }                                                                                                               \
  void __##x##RegisterSurface(void **h, void *host, char *device, char *name, int type, int external) {           \
    printf(#x " surface %ld %s %s %s type=%d extern=%d\n", number_of(h), name_of(host), device, name, type,       \
           external);                                                                                             \
  }                                                                                                               \
  void __##x##RegisterTexture(void **h, void *host, char *device, char *name, int type, int normalized,           \
                              int external) {                                                                     \
    printf(#x " texture %ld %s %s %s type=%d normalized=%d extern=%d\n", number_of(h), name_of(host), device,     \
           name, type, normalized, external);                                                                     \
  }                                                                                                               \
  int __##x##PopCallConfiguration(void) { return 0; }                                                             \
  int x##LaunchKernel(void) { return 0; }

RUNTIME(cuda)
RUNTIME(hip)
