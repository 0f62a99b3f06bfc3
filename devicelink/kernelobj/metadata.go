package kernelobj

import (
	"github.com/tinylib/msgp/msgp"

	"fatlink/internal/elfobj"
)

const (
	noteSection = ".note"
	kernelsKey  = "amdhsa.kernels"
)

// metadata is the note that describes the kernels to the runtime, in MessagePack.
type metadata struct {
	rest    elfobj.Note       // with an empty list of kernels
	kernels map[string][]byte // each one's entry, by its descriptor's name
}

func readMetadata(file *elfobj.File) (metadata, error) {
	const metadataNote = 32 // NT_AMDGPU_METADATA
	notes, err := file.Notes(file.Section(noteSection))
	if err != nil {
		return metadata{}, err
	}
	if len(notes) != 1 || notes[0].Type != metadataNote {
		return metadata{}, inseparable("the object has other notes than its kernels' metadata")
	}
	m := metadata{rest: notes[0], kernels: map[string][]byte{}}
	count, list, err := msgp.ReadArrayHeaderBytes(msgp.Locate(kernelsKey, m.rest.Data))
	for ; count > 0 && err == nil; count-- {
		entry := list
		if list, err = msgp.Skip(list); err == nil {
			var descriptor string
			descriptor, _, err = msgp.ReadStringBytes(msgp.Locate(".symbol", entry))
			m.kernels[descriptor] = entry[:len(entry)-len(list)]
		}
	}
	if err != nil {
		return metadata{}, inseparable("the kernels' metadata is not understood: %v", err)
	}
	m.rest.Data = msgp.CopyReplace(kernelsKey, m.rest.Data, msgp.AppendArrayHeader(nil, 0))
	return m, nil
}

// of returns the note for some of the kernels.
func (m metadata) of(kernels []string) (elfobj.Note, error) {
	list := msgp.AppendArrayHeader(nil, uint32(len(kernels)))
	for _, name := range kernels {
		entry := m.kernels[name+descriptorSuffix]
		if entry == nil {
			return elfobj.Note{}, inseparable("%s has no metadata", name)
		}
		list = append(list, entry...)
	}
	note := m.rest
	note.Data = msgp.CopyReplace(kernelsKey, note.Data, list)
	return note, nil
}
