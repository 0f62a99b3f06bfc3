package driver

import (
	"fatlink/bundler"
	"fatlink/devicelink/backend"
)

// linkRequest is what every way in (hook, launcher, stand-in for ld) asks for.
type linkRequest struct {
	linker string   // the real host linker
	args   []string // its command line; response files may be unexpanded

	device backend.Options
	// targets are the ones that the line names. An empty Triple stands for any.
	targets []bundler.Target
	// namedTargetsSuffice says that clang itself would link for no others.
	namedTargetsSuffice bool
	// overrides are finished images to register, in place of any device link.
	overrides      map[bundler.Kind]string
	emitFatbinOnly bool
	// allowMissingTargets accepts objects that have no code for one of the link's targets.
	allowMissingTargets bool
	// standsInForLinker says that no offloading was asked for, so -r means a plain ld -r.
	standsInForLinker bool

	dryRun    bool
	verbose   bool
	jobs      int
	traceFile string
}
