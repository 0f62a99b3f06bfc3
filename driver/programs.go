package driver

import (
	"strings"

	"fatlink/driver/containers"
	"fatlink/internal/toolchain"
)

// The names under which fatlink stands in for another tool.
const (
	wrapperName     = "clang-linker-wrapper"
	bundlerName     = "clang-offload-bundler"
	packagerName    = "llvm-offload-binary"
	oldPackagerName = "clang-offload-packager"
	standInName     = "ld.fatlink" // for ld, and for no particular one
	collectName     = "collect2"   // through which gcc runs ld
)

// programNamed returns what the binary does when it is called by that name.
func programNamed(name string) program {
	switch toolOf(name) {
	case bundlerName:
		return containers.Bundler
	case packagerName, oldPackagerName:
		return containers.Packager
	case wrapperName:
		return belowCompiler(runWrapper)
	case standInName:
		return belowCompiler(standIn(name))
	default:
		if name == collectName {
			return belowCompiler(runCollect)
		}
		return runFatlink
	}
}

// toolOf drops the version and target that a tool's name may carry. It returns
// standInName for any linker, and nothing for any other name.
func toolOf(name string) string {
	name = "-" + toolchain.Unversioned(name)
	for _, tool := range hookNames() {
		if strings.HasSuffix(name, "-"+tool) {
			return tool
		}
	}
	if strings.HasSuffix(name, "-ld") || strings.Contains(name, "-ld.") {
		return standInName
	}
	return ""
}
