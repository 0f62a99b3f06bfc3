# make -j8 LAUNCHER=fatlink
CC = clang-22
AR = llvm-ar-22
OFFLOAD = -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu
CFLAGS = -O2 $(OFFLOAD)

# The + lets the link share make's job slots.
app: main.o libvec.a
	+$(LAUNCHER) $(CC) $(OFFLOAD) main.o -L. -lvec -o $@

libvec.a: axpy.o dot.o spectrum.o
	$(AR) rcs $@ $^

main.o axpy.o dot.o spectrum.o: vec.h
