package bundler

import (
	"encoding/binary"
	"math/bits"
)

// PackagerOrder returns distinct properties in the order in which the packagers
// of LLVM 17 to 22 store them, so that equal arguments give equal bytes. That is
// the slot order of a hash table into which they put all of an --image, its file
// and kind too. Readers do not depend on the order.
func PackagerOrder(properties []Property) []Property {
	slots := make([]*Property, 64)
	for i := range properties {
		if (i+1)*4 >= len(slots)*3 {
			old := slots
			slots = make([]*Property, 2*len(old))
			for _, property := range old {
				insert(slots, property)
			}
		}
		insert(slots, &properties[i])
	}
	ordered := make([]Property, 0, len(properties))
	for _, property := range slots {
		if property != nil {
			ordered = append(ordered, *property)
		}
	}
	return ordered
}

func insert(slots []*Property, property *Property) {
	if property == nil {
		return
	}
	at := keyHash([]byte(property.Key)) % uint64(len(slots))
	for step := uint64(1); slots[at] != nil; step++ {
		at = (at + step) % uint64(len(slots))
	}
	slots[at] = property
}

// keyHash is LLVM's variant of CityHash for up to 32 bytes. A longer key gets a
// stable place, though not LLVM's.
func keyHash(key []byte) uint64 {
	const (
		seed = 0xff51afd7ed558ccd
		k0   = 0xc3a5c85c97cb3127
		k1   = 0xb492b66fbe98f273
		k2   = 0x9ae16a3b2f90404f
		k3   = 0xc949d7c7509e6557
		m    = 0x9ddfea08eb382d69
	)
	fold := func(x uint64) uint64 { return x ^ x>>47 }
	join := func(low, high uint64) uint64 { return fold((high^fold((low^high)*m))*m) * m }
	right := func(x, by uint64) uint64 { return bits.RotateLeft64(x, -int(by)) }
	u32 := func(at uint64) uint64 { return uint64(binary.LittleEndian.Uint32(key[at:])) }
	u64 := func(at uint64) uint64 { return binary.LittleEndian.Uint64(key[at:]) }
	switch n := uint64(len(key)); {
	case n == 0:
		return k2 ^ seed
	case n <= 3:
		return fold((uint64(key[0])+uint64(key[n/2])<<8)*k2^(n+uint64(key[n-1])<<2)*k3^seed) * k2
	case n <= 8:
		return join(n+u32(0)<<3, seed^u32(n-4))
	case n <= 16:
		return join(seed^u64(0), right(u64(n-8)+n, n)) ^ u64(n-8)
	default:
		a, b, c, d := u64(0)*k1, u64(8), u64(n-8)*k2, u64(n-16)*k0
		return join(right(a-b, 43)+right(c^seed, 30)+d, a+right(b^k3, 20)-c+n+seed)
	}
}
