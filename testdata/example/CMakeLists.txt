# cmake -G Ninja -B build -DCMAKE_C_COMPILER=clang-22 -DCMAKE_C_LINKER_LAUNCHER=fatlink
cmake_minimum_required(VERSION 3.21)
project(example C)

set(offload -fopenmp -fopenmp-targets=x86_64-pc-linux-gnu)
add_compile_options(${offload})
add_link_options(${offload})

add_library(vec STATIC axpy.c dot.c spectrum.c)
add_executable(app main.c)
target_link_libraries(app vec)
