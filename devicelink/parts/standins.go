package parts

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"fatlink/internal/bitcode"
)

// StandInSection holds what is emitted of a batch's Callers. The linker must leave it out.
const StandInSection = ".fatlink.callers"

// standIn makes the calls of a function that a batch does not see. As a rule it
// is an available_externally function, which the optimiser takes into account
// and then drops.
type standIn struct {
	callee *global
	all    *callers
}

// canStandIn reports whether another module can spell a call of g.
func (g *global) canStandIn() bool {
	_, ok := g.module.Signature(g.Global)
	return ok && g.symbol != nil
}

// lasts reports whether the back end must see the calls too. It puts a constant
// that all remaining callers pass into the addresses that a function computes.
func (s standIn) lasts() bool {
	return slices.ContainsFunc(s.all.arguments, func(a argument) bool { return a.misleads })
}

// standInModule returns a module in LLVM's assembly language; empty if none is needed.
func standInModule(standIns []standIn) string {
	if len(standIns) == 0 {
		return ""
	}
	slices.SortFunc(standIns, func(a, b standIn) int { return strings.Compare(a.callee.Name, b.callee.Name) })
	m := standIns[0].callee.module
	head := []string{`source_filename = "callers"`, "target datalayout = " + quote(m.DataLayout), "target triple = " + quote(m.Triple)}
	var functions, kept []string
	for i, s := range slices.Compact(standIns) {
		signature, _ := s.callee.module.Signature(s.callee.Global)
		for _, line := range signature.Structures {
			if !slices.Contains(head, line) {
				head = append(head, line)
			}
		}
		callee := fmt.Sprintf("cc %d %s @%s", s.callee.Convention, signature.Result, quote(s.callee.Name))
		functions = append(functions, fmt.Sprintf("declare hidden %s(%s)", callee, strings.Join(signature.Parameters, ", ")))
		parameters, calls := s.arguments(signature.Parameters)
		for j, arguments := range calls {
			name := fmt.Sprintf("@fatlink.caller.%d.%d", i, j)
			functions = append(functions, s.define(signature.Result, name+"("+parameters+")", callee+"("+arguments+")"))
			kept = append(kept, "ptr "+name)
		}
	}
	used := fmt.Sprintf(`@llvm.compiler.used = appending addrspace(1) global [%d x ptr] [%s], section "llvm.metadata"`,
		len(kept), strings.Join(kept, ", "))
	return strings.Join(slices.Concat(head, functions, []string{used, ""}), "\n")
}

// define returns a function that makes one call. It must look like any other
// caller: one that might recurse, or is for another processor, blocks optimisations.
func (s standIn) define(result, header, call string) string {
	linkage, attributes := "available_externally", "norecurse"+s.callee.spellAttributes("target-cpu", "target-features")
	if s.lasts() {
		linkage, attributes = "internal", attributes+s.all.commonLaunch()+" section "+quote(StandInSection)
	}
	// A tail call would oblige the callee to save registers.
	body := "%result = notail call " + call + " noinline\n  ret " + result + " %result"
	if result == "void" || !s.all.resultUsed {
		result, body = "void", "notail call "+call+" noinline\n  ret void"
	}
	return fmt.Sprintf("define %s %s %s %s {\n  %s\n  %s\n}", linkage, result, header, attributes, stackSlot, body)
}

// arguments returns a stand-in's parameters, and the arguments of the two calls
// that between them span all that the program passes.
func (s standIn) arguments(types []string) (parameters string, calls [2]string) {
	var own, low, high []string
	for i, t := range types {
		a, name := s.all.arguments[i], fmt.Sprintf("%%a%d", i)
		from, to := name, name
		isPointer, isOneConstant := strings.HasPrefix(t, "ptr"), len(a.values) == 1 && !a.values[computed]
		switch least, most, isRange := a.span(); {
		case isOneConstant, !isPointer && !a.misleads:
			from, to = "poison", "poison" // which leaves the batch's own calls to speak
		case isRange:
			from, to = strconv.FormatInt(least, 10), strconv.FormatInt(most, 10)
		case t != "ptr addrspace(0)" || a.space() == unknownSpace:
		case a.space() == bitcode.StackSpace:
			from, to = "%slot", "%slot"
		default:
			const pointer = "addrspacecast (ptr addrspace(%d) inttoptr (i32 %d to ptr addrspace(%[1]d)) to ptr)"
			from, to = fmt.Sprintf(pointer, a.space(), 256), fmt.Sprintf(pointer, a.space(), 512)
		}
		own, low, high = append(own, t+" "+name), append(low, t+" "+from), append(high, t+" "+to)
	}
	return strings.Join(own, ", "), [2]string{strings.Join(low, ", "), strings.Join(high, ", ")}
}

// stackSlot defines %slot, which stands for any caller's variable.
const stackSlot = `%private = alloca [4096 x i8], align 256, addrspace(5)
  %slot = addrspacecast ptr addrspace(5) %private to ptr`

// space is the one kind of memory that a pointer is known to point to, or else unknownSpace.
func (a *argument) space() int {
	if spaces := slices.Collect(maps.Keys(a.spaces)); len(spaces) == 1 {
		return spaces[0]
	}
	return unknownSpace
}

// span returns the range that LLVM's constant propagation finds for an argument.
// It meets the calls from last to first, and gives up on one that keeps growing.
func (a *argument) span() (least, most int64, ok bool) {
	const maxExtensions = 10
	if a.other {
		return 0, 0, false
	}
	least, most = a.integers[len(a.integers)-1], a.integers[len(a.integers)-1]
	extensions := 0
	for _, n := range slices.Backward(a.integers) {
		if n < least || n > most {
			least, most, extensions = min(least, n), max(most, n), extensions+1
		}
	}
	return least, most, extensions <= maxExtensions
}

// quote writes a string as LLVM's assembly language does.
func quote(s string) string {
	quoted := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			quoted = fmt.Appendf(quoted, `\%02X`, c)
		} else {
			quoted = append(quoted, c)
		}
	}
	return string(quoted) + `"`
}
