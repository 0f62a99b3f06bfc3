package bitcode

import (
	"fmt"
	"slices"
)

// Attributes are those of a function or a call.
type Attributes struct {
	AlwaysInline bool
	NoInline     bool
	Small        bool              // optsize, minsize or cold
	Named        map[string]string // such as "target-cpu"
	// Bounds holds, by a parameter's index, its nonnull or range attribute in LLVM's assembly language.
	Bounds map[int]string

	digest Digest // of those of the parameters and the result too
}

// How an attribute is stored.
const (
	attributeFlag      = 0
	attributeInteger   = 1
	attributeName      = 3
	attributeNameValue = 4
	attributeType      = 6
	attributeRange     = 7
)

// Keys of the flags that bear on inlining.
const (
	keyAlwaysInline = 2
	keyMinSize      = 6
	keyNoInline     = 14
	keyOptSize      = 19
	keyCold         = 36
)

// Keys of the attributes that bound a value.
const (
	keyNonNull = 39
	keyRange   = 92
)

// attributeGroup is the attributes of one parameter, a result or a function.
type attributeGroup struct {
	ops []uint64 // the position, then the attributes
}

func (m *moduleReader) readAttributeGroups() {
	m.groups = map[uint64]attributeGroup{}
	for r := range m.records() {
		if len(r.ops) >= 2 {
			m.groups[r.ops[0]] = attributeGroup{slices.Clone(r.ops[1:])}
		}
	}
}

func (m *moduleReader) readAttributeLists() {
	for r := range m.records() {
		m.lists = append(m.lists, attributeList{groups: slices.Clone(r.ops)})
	}
}

// attributeList is decoded on first use, since attributes mention types, which come later in the file.
type attributeList struct {
	groups  []uint64
	decoded *Attributes
}

// attributes returns a list by its number, which counts from 1.
func (m *moduleReader) attributes(number uint64) *Attributes {
	if number-1 >= uint64(len(m.lists)) {
		return &m.noAttributes
	}
	list := &m.lists[number-1]
	if list.decoded == nil {
		list.decoded = &Attributes{}
		for _, id := range list.groups {
			if group := m.groups[id]; len(group.ops) > 0 {
				m.addGroup(list.decoded, group)
			}
		}
	}
	return list.decoded
}

func (m *moduleReader) addGroup(a *Attributes, group attributeGroup) {
	const ofFunction = 1<<32 - 1
	position, ops := group.ops[0], group.ops[1:]
	a.digest = a.digest.with(position)
	for len(ops) >= 2 {
		kind, key, size := ops[0], ops[1], len(ops) // an unknown kind takes all that is left
		switch kind {
		case attributeFlag:
			size = 2
			if position == ofFunction {
				a.AlwaysInline = a.AlwaysInline || key == keyAlwaysInline
				a.NoInline = a.NoInline || key == keyNoInline
				a.Small = a.Small || key == keyMinSize || key == keyOptSize || key == keyCold
			} else if key == keyNonNull {
				a.bound(position, "nonnull")
			}
		case attributeRange: // a width, then the two ends
			if size >= 5 && ops[2] <= 64 {
				if size = 5; key == keyRange {
					a.bound(position, fmt.Sprintf("range(i%d %d, %d)", ops[2], signed(ops[3]), signed(ops[4])))
				}
			}
		case attributeInteger:
			size = min(3, size)
		case attributeType:
			if size >= 3 {
				a.digest, ops = a.digest.with(key, uint64(m.irType(ops[2]).digest)), ops[3:]
				continue
			}
		case attributeName, attributeNameValue:
			name, rest := cutText(ops[1:])
			var value string
			if kind == attributeNameValue {
				value, rest = cutText(rest)
			}
			if size -= len(rest); position == ofFunction {
				if a.Named == nil {
					a.Named = map[string]string{}
				}
				a.Named[name] = value
			}
			// LTO hands this one down to callees, after the one pass that heeds it in them.
			if name == "uniform-work-group-size" {
				ops = ops[size:]
				continue
			}
		}
		a.digest, ops = a.digest.with(ops[:size]...), ops[size:]
	}
}

// bound notes an attribute. Position 0 is the result's, and the parameters follow.
func (a *Attributes) bound(position uint64, text string) {
	if a.Bounds == nil {
		a.Bounds = map[int]string{}
	}
	a.Bounds[int(position)-1] = text
}

// cutText splits off a string that ends with a zero.
func cutText(ops []uint64) (string, []uint64) {
	if end := slices.Index(ops, 0); end >= 0 {
		return text(ops[:end]), ops[end+1:]
	}
	return text(ops), nil
}
