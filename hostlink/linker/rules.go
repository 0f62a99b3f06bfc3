package linker

// Extraction is a linker's way of choosing archive members.
type Extraction uint8

// The three ways, each modelled in package members.
const (
	// Sequential visits each archive once, for the symbols undefined at that point.
	Sequential Extraction = iota
	// Lazy remembers the first member to offer each symbol, for later references.
	Lazy
	// Ranked picks one owner for each symbol among all files, then follows references.
	Ranked
)

// Rules are the points on which linkers differ. Each was observed by running
// them, and the property test in package members holds them to it.
type Rules struct {
	Extraction Extraction
	// ForgetsUnneeded: an --as-needed library that is not needed where it stands
	// neither defines nor references anything.
	ForgetsUnneeded bool
	// CommonPullsData: a COMMON symbol pulls a member that initialises it.
	CommonPullsData bool
	// ObjectsOutrankMembers: under Ranked, even a weak or later plain definition wins.
	ObjectsOutrankMembers bool
	// ReadsMembers: the archive's index is ignored, so it may be missing or stale.
	ReadsMembers bool
	// IgnoresVersions: a shared library's reference to s@V pulls a member that defines s.
	IgnoresVersions bool
	// StartsSharedAtEntry: _start is looked for in a shared library too.
	StartsSharedAtEntry bool

	// SkipsForeign: a library for another machine does not end the search.
	SkipsForeign bool
	// DropsRepeatedLibrary: a second -lx is ignored.
	DropsRepeatedLibrary bool
	// ExpandsEquals and ExpandsSysrootVariable: -L=/d and -L$SYSROOT/d mean the sysroot.
	ExpandsEquals, ExpandsSysrootVariable bool
	// StaticIsGlobal: -static holds for the whole line, wherever it stands.
	StaticIsGlobal bool
	// LastModeIsGlobal: the line starts in the mode of its last -Bstatic or -Bdynamic.
	LastModeIsGlobal bool
	// ScriptLooksBesideItself and ScriptLooksInCwd: where a script's relative names
	// are tried, before the -L directories.
	ScriptLooksBesideItself, ScriptLooksInCwd bool
	// Abbreviates: any unambiguous prefix stands for a long option.
	Abbreviates bool
}

func rulesOf(flavor Flavor, major int) Rules {
	switch flavor {
	case Gold:
		return Rules{
			Extraction: Sequential, StartsSharedAtEntry: true,
			SkipsForeign: true, StaticIsGlobal: true, ScriptLooksBesideItself: true,
		}
	case LLD:
		return Rules{
			Extraction: Lazy, ReadsMembers: true, StartsSharedAtEntry: true,
			ExpandsEquals: true, ScriptLooksBesideItself: true, ScriptLooksInCwd: true,
		}
	case Mold:
		return Rules{
			Extraction: Ranked, ObjectsOutrankMembers: major < 2, ReadsMembers: true,
			IgnoresVersions: true, StartsSharedAtEntry: true,
			SkipsForeign: true, DropsRepeatedLibrary: true, ExpandsEquals: true, ExpandsSysrootVariable: true,
			LastModeIsGlobal: major < 2, ScriptLooksBesideItself: major >= 2, ScriptLooksInCwd: true,
		}
	default: // an unknown linker most likely imitates GNU ld
		return Rules{
			Extraction: Sequential, ForgetsUnneeded: true, CommonPullsData: true,
			SkipsForeign: true, ExpandsEquals: true, ExpandsSysrootVariable: true,
			ScriptLooksBesideItself: true, ScriptLooksInCwd: true, Abbreviates: flavor == GNU,
		}
	}
}
