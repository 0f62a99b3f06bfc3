package parts

import "strings"

// A trial runs only those of LTO's passes through which one function can affect
// another, in the order of `opt -passes='lto<O2>' -print-pipeline-passes`. The
// rest, and the back end, are over nine tenths of a link.

// propagation is lld's option for following constants and ranges into functions,
// whose parameters are left as they are.
const propagation = "--lto-newpm-passes=globaldce,function(callsite-splitting),ipsccp"

// reportsRanges reports whether the propagation writes the ranges that it finds on the parameters.
func (o Options) reportsRanges() bool { return o.LLVM >= 20 }

// interprocedural returns lld's options for all that callers do to their callees.
func (o Options) interprocedural() []string {
	const combine = "instcombine<no-verify-fixpoint>"
	early, late := "cgscc(function-attrs,argpromotion,function(sroa)),ipsccp", "function(infer-address-spaces),amdgpu-attributor"
	if o.LLVM < 20 {
		early, late = "ipsccp,cgscc(function-attrs)", "verify"
	}
	args := []string{"--lto-newpm-passes=" + strings.Join([]string{
		"globaldce,inferattrs,function(callsite-splitting)", early,
		"rpo-function-attrs,globalopt,function(mem2reg),constmerge,deadargelim,function(" + combine + ",aggressive-instcombine)",
		"cgscc(inline<only-mandatory>,inline),globalopt,globaldce,cgscc(argpromotion)",
		"function(" + combine + ",constraint-elimination,jump-threading,sroa,tailcallelim)",
		"elim-avail-extern,globaldce", late,
	}, ",")}
	if o.Level == 3 { // a pipeline given as text has the thresholds of -O2
		args = append(args, "-plugin-opt=-inlinedefault-threshold=250", "-plugin-opt=-locally-hot-callsite-threshold=525")
	}
	return args
}

// BatchArgs are further options of lld for generating a batch's code.
func (o Options) BatchArgs() []string {
	if o.LLVM < 20 && o.Level == 0 {
		// It would keep the functions of a lender that the batch does not call, and crash on them.
		return []string{"--lto-newpm-passes=globaldce,lto<O0>"}
	}
	return nil
}
