package attributes

import "fatlink/hostlink/linker"

// abilities is what one linker does by itself about features.
type abilities struct {
	dropsNotes      bool // its output has no property note, and its PLT no landing pads
	readsAttributes bool // so a section that is odd, or lacks a feature, misleads it
	mergesPAuth     bool // from notes
	keepsORs        bool // properties of the range whose values are ORed
	marksPACPLT     bool // -z pac-plt sets PAC, with a warning for each object without it
	spareSegments   bool // it has --spare-program-headers
	joinsNotes      bool // it lacks that, and gives one PT_NOTE to all notes with the same flags

	forcesBTI      bool // it has -z force-bti and -z pac-plt
	reportsBTI     bool // it has -z bti-report
	forcesGCS      bool // it has -z gcs and -z gcs-report
	forcesSilently bool // a report of "none" is obeyed; it also has -z gcs-report-dynamic
}

func abilitiesOf(ld *linker.Linker) abilities {
	switch ld.Flavor {
	case linker.GNU:
		recent := ld.AtLeast(2, 44)
		return abilities{
			readsAttributes: ld.AtLeast(2, 46), keepsORs: ld.AtLeast(2, 38),
			forcesBTI: true, reportsBTI: recent, forcesGCS: recent, forcesSilently: recent,
		}
	case linker.LLD:
		return abilities{
			readsAttributes: ld.Major > 19, mergesPAuth: ld.Major >= 19, marksPACPLT: true,
			forcesBTI: true, reportsBTI: ld.Major >= 14, forcesGCS: ld.Major >= 19,
		}
	case linker.Mold:
		spare := ld.AtLeast(2, 30)
		return abilities{dropsNotes: true, spareSegments: spare, joinsNotes: !spare}
	case linker.Gold:
		return abilities{dropsNotes: true}
	default:
		return abilities{readsAttributes: true, mergesPAuth: true, forcesBTI: true}
	}
}
