package testenv

import (
	"fmt"
	"path/filepath"
	"testing"
)

// CPUDevice is the offload target that runs on this machine. With
// OMP_TARGET_OFFLOAD=mandatory, a program fails unless its image is loaded.
const CPUDevice = "x86_64-pc-linux-gnu"

// LLVM is one version of Debian's toolchain, with its OpenMP runtime.
type LLVM struct {
	CC, CXX, AR string
	// Runtime is the folder of libomp, libomptarget and the GPU runtimes'
	// bitcode. Run programs with it in LD_LIBRARY_PATH: with an rpath alone they
	// would load the installed runtime as well, and abort.
	Runtime string
	// RuntimeFlags let the compiler find the runtime's header and libraries.
	RuntimeFlags []string
}

// FindLLVM returns the toolchain of version 14, 19 or 22.
func FindLLVM(version int) (LLVM, error) {
	var llvm LLVM
	for name, path := range map[string]*string{
		"clang": &llvm.CC, "clang++": &llvm.CXX, "llvm-ar": &llvm.AR, "openmp": &llvm.Runtime,
	} {
		var err error
		if *path, err = Find(fmt.Sprintf("%s-%d", name, version)); err != nil {
			return LLVM{}, err
		}
	}
	if version != 22 {
		headers, _ := filepath.Glob(filepath.Join(llvm.Runtime, "clang", "*", "include"))
		for _, dir := range headers {
			llvm.RuntimeFlags = append(llvm.RuntimeFlags, "-I"+dir)
		}
		llvm.RuntimeFlags = append(llvm.RuntimeFlags, "-L"+llvm.Runtime, "-Wno-unused-command-line-argument")
	}
	return llvm, nil
}

// Toolchain is FindLLVM for tests.
func Toolchain(t testing.TB, version int) LLVM {
	t.Helper()
	llvm, err := FindLLVM(version)
	require(t, err)
	return llvm
}

// OffloadFlags compile and link OpenMP code for the CPUDevice.
func (llvm LLVM) OffloadFlags() []string {
	return append([]string{"-O2", "-fopenmp", "-fopenmp-targets=" + CPUDevice}, llvm.RuntimeFlags...)
}
