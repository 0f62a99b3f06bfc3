// A program whose spanned sections all need padding. It prints what it finds in
// them, which padding must not change.
#include <stdio.h>

struct entry { long value, rest[6]; };
__attribute__((section("table"), used, retain)) static struct entry entries[1201] = {[0 ... 1200] = {1}};
extern struct entry __start_table[], __stop_table[];

static int constructed, destructed;
static void construct(void) { constructed++; }
static void destruct(void) {
  if (++destructed == 4099) puts("destructed");
}
__attribute__((constructor(200))) static void earliest(void) { constructed = constructed ? -9999 : 0; }
__attribute__((section(".init_array"), used, aligned(8))) static void (*constructors[4097])(void) = {[0 ... 4096] = construct};
__attribute__((section(".fini_array"), used, aligned(8))) static void (*destructors[4099])(void) = {[0 ... 4098] = destruct};
extern void (*__init_array_start[])(void), (*__init_array_end[])(void), (*__fini_array_start[])(void);

const char *const relro[8751] = {[0 ... 8750] = "x"};
char data[70001] = {1}, zeros[300001];
const char text[40003] = {2};
extern char __bss_start[], _edata[];

int main(int argc, char **argv) {
  long count = 0, sum = 0, nulls = 0;
  for (struct entry *e = __start_table; e < __stop_table; e++) count++, sum += e->value;
  for (void (**f)(void) = __init_array_start; f < __init_array_end; f++) nulls += !*f;
  void *volatile ends[] = {__fini_array_start, __bss_start, _edata};
  printf("%ld %ld %d %ld %s %d\n", count, sum, constructed, nulls, relro[argc], data[argc] + zeros[argc] + text[argc] + (ends[1] <= (void *)zeros));
}
