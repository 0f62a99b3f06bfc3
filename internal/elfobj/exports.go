package elfobj

import "debug/elf"

// Interface is a shared library's dynamic symbols, left in their stored form. A
// link asks a library of thousands of symbols about a few dozen, and the
// library's own hash table answers that with no work up front.
type Interface struct {
	file     *File
	symbols  []byte
	names    nameReader // each pass takes a copy
	versions []byte

	// The GNU hash table covers the symbols from firstHashed on. Each bucket is
	// the first of a run of symbols, and the chain holds their hashes, with the
	// low bit set at the end of the run.
	firstHashed    uint32
	buckets, chain []byte
	// byName stands in for the table in a library that has none.
	byName map[string][]uint32
}

// Interface reads the tables of a shared library's dynamic symbols.
func (f *File) Interface() (*Interface, error) {
	in := &Interface{file: f, names: nameReader{file: f}}
	table := f.SectionOfType(elf.SHT_DYNSYM)
	if table == nil {
		return in, nil
	}
	var err error
	if in.symbols, err = f.Bytes(table); err != nil {
		return nil, err
	}
	if in.names, err = f.names(table.Link); err != nil {
		return nil, err
	}
	if in.versions, err = f.Bytes(f.SectionOfType(elf.SHT_GNU_VERSYM)); err != nil {
		return nil, err
	}
	hashes, err := f.Bytes(f.SectionOfType(elf.SHT_GNU_HASH))
	if err != nil || in.useHashTable(hashes) {
		return in, err
	}
	in.byName = make(map[string][]uint32, in.count())
	names := in.names
	for i := range in.count() {
		name := names.at(in.symbol(i).NameOffset)
		in.byName[name] = append(in.byName[name], i)
	}
	return in, names.err()
}

// useHashTable reads a header of the bucket count, firstHashed, and the size and
// shift of a Bloom filter, which is skipped.
func (in *Interface) useHashTable(table []byte) bool {
	const headerSize = 16
	if len(table) < headerSize {
		return false
	}
	order := in.file.Order
	buckets := headerSize + uint64(order.Uint32(table[8:]))*in.file.sizeFor(4, 8)
	chain := buckets + 4*uint64(order.Uint32(table))
	if chain == buckets || chain > uint64(len(table)) {
		return false
	}
	in.firstHashed, in.buckets, in.chain = order.Uint32(table[4:]), table[buckets:chain], table[chain:]
	return true
}

func (in *Interface) count() uint32 { return uint32(uint64(len(in.symbols)) / in.file.sizeFor(16, 24)) }

// symbol leaves the name unread.
func (in *Interface) symbol(i uint32) Symbol {
	var s Symbol
	c := in.file.cursor(in.symbols[uint64(i)*in.file.sizeFor(16, 24):])
	if index := s.decode(&c); index < elf.SHN_LORESERVE {
		s.Section = uint32(index)
	} else {
		s.Special = index
	}
	return s
}

// version is a symbol's version index: 0 if local, 1 if unversioned, and with the top bit if hidden.
func (in *Interface) version(i uint32) uint16 {
	if 2*uint64(i)+2 > uint64(len(in.versions)) {
		return 1
	}
	return in.file.Order.Uint16(in.versions[2*uint64(i):])
}

// Lookup finds the definition that an unversioned reference to name would use.
func (in *Interface) Lookup(name string) (Symbol, bool) {
	for _, i := range in.byName[name] {
		if s, ok := in.definition(i, name); ok {
			return s, true
		}
	}
	if in.buckets == nil {
		return Symbol{}, false
	}
	hash := uint32(5381)
	for i := range len(name) {
		hash = hash*33 + uint32(name[i])
	}
	i := in.file.Order.Uint32(in.buckets[4*(hash%uint32(len(in.buckets)/4)):])
	for ; i != 0 && i >= in.firstHashed && i < in.count() && 4*uint64(i-in.firstHashed)+4 <= uint64(len(in.chain)); i++ {
		stored := in.file.Order.Uint32(in.chain[4*uint64(i-in.firstHashed):])
		if stored|1 == hash|1 {
			if s, ok := in.definition(i, name); ok {
				return s, true
			}
		}
		if stored&1 != 0 {
			break
		}
	}
	return Symbol{}, false
}

func (in *Interface) definition(i uint32, name string) (Symbol, bool) {
	s, version := in.symbol(i), in.version(i)
	s.Name = name
	return s, in.names.is(s.NameOffset, name) && !s.Undefined() && s.Bind() != elf.STB_LOCAL && version != 0 && version&hiddenVersion == 0
}

// References lists the library's undefined symbols, those that ask for one version only on request.
func (in *Interface) References(versioned bool) ([]Symbol, error) {
	names, end := in.names, in.count()
	if in.buckets != nil && len(in.chain) > 0 { // only definitions are hashed
		end = min(end, in.firstHashed)
	}
	var references []Symbol
	for i := uint32(1); i < end; i++ {
		if versioned || in.version(i) <= 1 {
			if s := in.symbol(i); s.Undefined() && s.Bind() != elf.STB_LOCAL {
				s.Name = names.at(s.NameOffset)
				references = append(references, s)
			}
		}
	}
	return references, names.err()
}
