package containers

import (
	"fatlink/bundler"
	"fatlink/bundler/inventory"
	"fatlink/internal/diag"
)

// item is one entry of an input to fatlink unbundle.
type item struct {
	id        bundler.ID
	payload   func() (bundler.Payload, error) // it may decompress, so it is called late
	container *inventory.Container            // nil for a host
	format    bundler.Format                  // set in a CUDA fat binary, which has a cubin and PTX for one target
	stem      string                          // of the input, and of the archive's member
	extension string                          // for contents of no known format
	name      string                          // without an extension
}

// itemsOf lists all that can be extracted from a file.
func itemsOf(s *session, name string) ([]item, error) {
	members, err := s.members(name)
	if err != nil {
		return nil, err
	}
	var items []item
	for _, member := range members {
		origin := originOf(name, member.Name)
		hosts, err := hostItems(s, member.Data, origin)
		if err != nil {
			return nil, err
		}
		devices, err := deviceItems(member, origin)
		if err != nil {
			return nil, err
		}
		items = append(append(items, hosts...), devices...)
	}
	if len(items) == 0 {
		return nil, diag.Errorf(name, "holds no device code or bundle").WithFix("name a file that was compiled for offloading")
	}
	return items, nil
}

func originOf(file, member string) item {
	if file == "-" {
		file = "stdin"
	}
	stem, extension := splitName(file)
	if member != "" {
		var memberStem string
		memberStem, extension = splitName(member)
		stem += "." + memberStem
	}
	if commentOf(extension) == bundler.AnyComment {
		extension = ""
	}
	return item{stem: stem, extension: extension}
}

// hostItems adds what the inventory, a list of device code, leaves out.
func hostItems(s *session, data bundler.Data, it item) (items []item, err error) {
	containers, err := s.containers(data, bundler.AnyComment)
	if err != nil {
		return nil, err
	}
	for _, c := range containers {
		for i, id := range c.IDs {
			if !isHost(id) {
				continue
			}
			payloads, err := c.Payloads(i)
			if err != nil {
				return nil, err
			}
			if len(payloads) > 0 && payloads[0].Size() > 0 {
				it.id, it.payload = bundler.ParseID(id), func() (bundler.Payload, error) { return payloads[0], nil }
				items = append(items, it)
			}
		}
	}
	return items, nil
}

func deviceItems(member bundler.Member, it item) (items []item, err error) {
	containers, err := inventory.ReadMember(member)
	for i, c := range containers {
		for _, image := range c.Images {
			it.id, it.payload, it.container = bundler.ID{Kind: image.Kind, Target: image.Target}, image.Payload, &containers[i]
			if it.format = bundler.UnknownFormat; c.Type == inventory.Fatbin {
				if it.format, err = image.Format(); err != nil {
					return nil, err
				}
			}
			items = append(items, it)
		}
	}
	return items, err
}
