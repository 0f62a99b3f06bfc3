package linker

import "strings"

// The options whose value may be the next argument. The tables have to be per
// linker: --threads, --icf and --unique take the next word in some and not in others.
const (
	valueOptionsOfAll = ` b e F f h L l m O o R T u y z Map Tbss Tdata Ttext fini init plugin plugin-opt
		rpath rpath-link soname auxiliary compress-debug-sections defsym dependency-file dynamic-linker
		dynamic-list entry exclude-libs export-dynamic-symbol filter format hash-style library library-path
		oformat output retain-symbols-file script section-start sort-section sysroot trace-symbol undefined
		unresolved-symbols version-script wrap `

	valueOptionsOfGNU = ` A a c I P Y just-symbols orphan-handling Ttext-segment Trodata-segment Tldata-segment dT
		fuse-ld spare-dynamic-tags export-dynamic-symbol-list assert default-script error-handling-script
		out-implib audit depaudit max-cache-size require-defined flto-partition architecture ctf-share-types
		gpsize hash-size ignore-unresolved-symbol mri-script task-link version-exports-section image-base
		remap-inputs remap-inputs-file section-ordering-file stub-group-size `

	valueOptionsOfGold = ` I Y just-symbols orphan-handling Ttext-segment Trodata-segment dT fuse-ld
		spare-dynamic-tags assert section-ordering-file icf thread-count keep-unique split-stack-adjust-size
		target2 build-id-chunk-size-for-treehash build-id-min-file-size-for-treehash debug
		hash-bucket-empty-fraction icf-iterations incremental-base incremental-patch print-symbol-counts
		rosegment-gap stub-group-size thread-count-initial thread-count-middle thread-count-final optimize `

	valueOptionsOfLLD = ` G flavor just-symbols orphan-handling Ttext-segment dT export-dynamic-symbol-list
		default-script error-handling-script out-implib image-base remap-inputs keep-unique
		split-stack-adjust-size target2 android-memtag-mode call-graph-ordering-file compress-sections
		error-limit in-implib irpgo-profile load-pass-plugin lto-known-safe-vtables pack-dyn-relocs
		print-symbol-order reproduce rsp-quoting shuffle-sections symbol-ordering-file thinlto-distributor-arg
		thinlto-remote-compiler-arg thinlto-remote-compiler-prepend-arg threads time-trace-granularity
		warn-backrefs-exclude why-live ` + valueOptionsOfLLDAndMold

	valueOptionsOfMold = ` C I P fuse-ld spare-dynamic-tags export-dynamic-symbol-list audit depaudit
		max-cache-size require-defined image-base icf thread-count directory dynamic-list-data
		lto-cs-profile-file lto-partitions lto-sample-profile package-metadata spare-program-headers
		thinlto-cache-dir thinlto-jobs unique ` + valueOptionsOfLLDAndMold

	valueOptionsOfLLDAndMold = ` chroot mllvm opt-remarks-filename opt-remarks-format
		opt-remarks-hotness-threshold opt-remarks-passes thinlto-cache-policy undefined-glob `
)

// ValueOptions is the set of options, without their dashes, whose value may be
// the next argument.
func (l *Linker) ValueOptions() map[string]bool {
	own := [...]string{
		Unknown: valueOptionsOfGNU, GNU: valueOptionsOfGNU,
		Gold: valueOptionsOfGold, LLD: valueOptionsOfLLD, Mold: valueOptionsOfMold,
	}[l.Flavor]
	options := make(map[string]bool, 100)
	for name := range strings.FieldsSeq(valueOptionsOfAll + own) {
		options[name] = true
	}
	return options
}
