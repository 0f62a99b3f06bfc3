package parts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
)

// StandInSection holds what is emitted of a batch's Callers. The linker must leave it out.
const StandInSection = ".fatlink.callers"

// standIn makes the calls of a function that a batch does not see. Its one call
// must tell LLVM no more than all of those do; the rehearsal checks that it tells no less.
type standIn struct {
	callee     *global
	all        *callers
	propagated summarised // the callee, once LLVM has followed constants and ranges into it
	tailCalled bool
	// lasts is set if the back end must see the call too. Otherwise the stand-in is
	// available_externally: the optimiser takes it into account, and then drops it.
	lasts bool
}

// canStandIn reports whether another module can spell a call of g.
func (g *global) canStandIn() bool {
	_, ok := g.module.Signature(g.Global)
	return ok && g.symbol != nil
}

// standInModule returns a module in LLVM's assembly language; empty if the parts need none.
func standInModule(parts []*part) string {
	lasting := map[*global]bool{}
	var standIns []standIn
	for _, part := range parts {
		for _, s := range part.standIns {
			lasts, known := lasting[s.callee]
			if lasting[s.callee] = lasts || s.lasts; !known {
				standIns = append(standIns, s)
			}
		}
	}
	if len(standIns) == 0 {
		return ""
	}
	slices.SortFunc(standIns, func(a, b standIn) int { return strings.Compare(a.callee.Name, b.callee.Name) })
	m := standIns[0].callee.module
	head := []string{
		`source_filename = "callers"`, "target datalayout = " + quote(m.DataLayout), "target triple = " + quote(m.Triple),
		"declare void @llvm.memcpy.p5.p1.i32(ptr addrspace(5), ptr addrspace(1), i32, i1)",
	}
	var functions, kept []string
	for i, s := range standIns {
		signature, _ := s.callee.module.Signature(s.callee.Global)
		for _, line := range signature.Structures {
			if !slices.Contains(head, line) {
				head = append(head, line)
			}
		}
		name := fmt.Sprintf("@fatlink.caller.%d", i)
		s.lasts = lasting[s.callee]
		functions, kept = append(functions, s.define(name, signature)), append(kept, "ptr "+name)
	}
	used := fmt.Sprintf(`@llvm.compiler.used = appending addrspace(1) global [%d x ptr] [%s], section "llvm.metadata"`,
		len(kept), strings.Join(kept, ", "))
	return strings.Join(slices.Concat(head, functions, []string{used, ""}), "\n")
}

// define declares the callee and defines a function that calls it. That must look like
// any other caller: one that might recurse, or is for another processor, blocks optimisations.
func (s standIn) define(name string, signature bitcode.Signature) string {
	linkage, attributes := "available_externally", "norecurse"+s.callee.spellAttributes("target-cpu", "target-features")
	if s.lasts {
		linkage, attributes = "internal", attributes+s.all.launch()+" section "+quote(StandInSection)
	}
	var parameters, body, arguments []string
	for i, t := range signature.Parameters {
		parameter, steps, value := s.argument(i, t)
		parameters, body, arguments = append(parameters, parameter), append(body, steps...), append(arguments, t+" "+value)
	}
	callee := fmt.Sprintf("cc %d %s @%s", s.callee.Convention, signature.Result, quote(s.callee.Name))
	marker := "notail" // one tail call obliges the callee to save registers
	if s.tailCalled {
		marker = "tail"
	}
	result, call := signature.Result, fmt.Sprintf("%s call %s(%s) noinline", marker, callee, strings.Join(arguments, ", "))
	if result == "void" || !s.all.resultUsed {
		result, body = "void", append(body, call, "ret void")
	} else {
		body = append(body, "%result = "+call, "ret "+result+" %result")
	}
	return fmt.Sprintf("declare hidden %s(%s)\ndefine %s %s %s(%s) %s {\n  %s\n}", callee, strings.Join(signature.Parameters, ", "),
		linkage, result, name, strings.Join(parameters, ", "), attributes, strings.Join(body, "\n  "))
}

// argument returns the value to pass for a parameter of type t. It is made of a
// parameter of the stand-in, of which LLVM knows only its attributes.
func (s standIn) argument(i int, t string) (parameter string, steps []string, value string) {
	name, a, known := fmt.Sprintf("%%a%d", i), s.all.arguments[i], s.propagated.parameter(i)
	switch {
	case known.Unused: // or the same constant everywhere, which the batch's own calls then tell
		return t + " " + name, nil, "poison"
	case t != "ptr addrspace(0)" || a.space() == unknownSpace:
		return fmt.Sprintf("%s %s %s", t, cmp.Or(known.Bounds, a.literalRange(t)), name), nil, name
	}
	return "i32 " + name, a.point(name), name + ".pointer"
}

// point returns instructions that make a pointer into the argument's kind of
// memory. Nothing is known of its contents, nor of its offset if any caller computes one.
func (a *argument) point(name string) []string {
	if space := a.space(); space != bitcode.StackSpace {
		const object = "ptr addrspacecast (ptr addrspace(%d) inttoptr (i32 %d to ptr addrspace(%[1]d)) to ptr)"
		return []string{
			fmt.Sprintf("%s.either = trunc i32 %[1]s to i1", name),
			fmt.Sprintf("%s.pointer = select i1 %[1]s.either, %s, %s", name, fmt.Sprintf(object, space, 256), fmt.Sprintf(object, space, 512)),
		}
	}
	offset := "0"
	if a.indexed {
		offset = name
	}
	return []string{
		name + ".slot = alloca [4096 x i8], align 256, addrspace(5)",
		fmt.Sprintf("%s.source = inttoptr i32 %[1]s to ptr addrspace(1)", name),
		fmt.Sprintf("call void @llvm.memcpy.p5.p1.i32(ptr addrspace(5) %s.slot, ptr addrspace(1) %[1]s.source, i32 4096, i1 false)", name),
		fmt.Sprintf("%s.flat = addrspacecast ptr addrspace(5) %[1]s.slot to ptr", name),
		fmt.Sprintf("%s.pointer = getelementptr i8, ptr %[1]s.flat, i32 %s", name, offset),
	}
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
